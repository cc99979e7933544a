"""Text from users, logs and models, made safe to show."""

import re

# Control characters, line separators, marks that reorder text, and lone surrogates, which no encoding takes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    r"""One line that cannot steer a terminal: white space becomes a space, an escape the visible `\x1b`.

    Rich markup is left as it is, so hand the result to rich as a `Text`, or with `markup=False`.
    """
    return _UNSAFE.sub(_visible, str(text))


def _visible(match: re.Match[str]) -> str:
    return " " if match[0].isspace() else match[0].encode("unicode_escape").decode()
