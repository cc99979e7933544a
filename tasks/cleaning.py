"""Taking out of a text what changes between identical outcomes, so that they compare equal."""

import re

# Logs run to gigabytes, and `re` is many times faster on a pattern that opens with a literal or with one
# class of characters. So these are apart, and check for the start of a word only after that opening.
_AFTER_A_DIGIT = [
    r"\d{3}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?",  # a timestamp
    r"\d?:\d\d:\d\d(?:\.\d{1,9})?\b",  # a clock
    r"\d{0,8}\.\d{1,9} ?(?:ms|s|secs?|seconds)\b",  # a duration
    r"\d{0,8} ?ms\b",
    r"(?<=0)x[0-9a-f]{6,16}\b",  # an address
]
_INCIDENTAL = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (rf"[0-9](?<!\w.)(?:{'|'.join(_AFTER_A_DIGIT)})", "#"),
        (r"/tmp/tmp\w{6,12}", "/tmp/#"),
        (r"/pytest-\d{1,9}", "/pytest-#"),
        (r"call_(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{20,40}\b", "call_#"),
        (r"toolu_\w{20,40}\b", "toolu_#"),
        (r"pid(?<!\wpid)[ =:]{1,2}\d{1,9}\b", "pid #"),
        (r"PID(?<!\wPID)[ =:]{1,2}\d{1,9}\b", "PID #"),
        (r"@[0-9a-f]{12}(?=:)", "@#"),  # a container's name in a shell's prompt
    ]
]
_UUID_MIDDLE = re.compile(r"-[0-9a-f]{4}-[0-9a-f]{4}-")
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


# What outside agents' tools print anew in each launch. The patterns above made stored states, and must stay.
_OF_A_LAUNCH = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"Chunk ID: \w+", "Chunk ID: #"),  # Codex
        (r"Wall time: [\d.]+ seconds", "Wall time: #"),
        (r"agentId: \w+ \(use SendMessage with to: '\w+'", "agentId: #"),  # Claude Code
        (r"duration_ms: \d+", "duration_ms: #"),
        (r"ses_[0-9A-Za-z]{26}\b", "ses_#"),  # opencode
        (r"127\.0\.0\.1:\d+/e/", "127.0.0.1:#/e/"),  # the gateway
    ]
]
_LISTED_FILE = re.compile(r"([-dl][-rwxst]{9}\S? +\d+ \S+ +\S+ +\d+) \w{3} [ \d]\d \d\d:\d\d ")


def without_launch_marks(text: str) -> str:
    """Unlike `cleaned`, this takes out nothing that a model would answer differently for."""
    for pattern, replacement in _OF_A_LAUNCH:
        text = pattern.sub(replacement, text)
    return _LISTED_FILE.sub(r"\1 # ", text) if "rw" in text else text


def cleaned_result(text: str) -> str:
    """For the result of an outside agent's tool."""
    return cleaned(without_launch_marks(text))


def cleaned(text: str) -> str:
    if _UUID_MIDDLE.search(text):
        text = _UUID.sub("#", text)
    for pattern, replacement in _INCIDENTAL:
        text = pattern.sub(replacement, text)
    return text.strip()
