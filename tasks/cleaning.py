"""Taking out of a text what changes between identical outcomes, so that they compare equal."""

import re

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_INCIDENTAL = re.compile(
    "|".join(
        [
            r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?",  # a timestamp
            r"\b\d\d?:\d\d:\d\d(?:\.\d{1,9})?\b",  # a clock
            r"\b\d{1,9}\.\d{1,9} ?(?:ms|s|secs?|seconds)\b",  # a duration
            r"\b\d{1,9} ?ms\b",
            r"\b0x[0-9a-f]{6,16}\b",  # an address
            r"(?<=/tmp/)tmp\w{6,12}",  # a temporary path
            r"(?<=/pytest-)\d{1,9}",
            rf"\b{_UUID}\b",
        ]
    )
)


def cleaned(text: str) -> str:
    return _INCIDENTAL.sub("#", text).strip()
