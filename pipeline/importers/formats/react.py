"""ReAct text logs: the WebShop output, and plain Thought / Action / Observation transcripts."""

import re
from collections.abc import Iterator

from tidegauge.pipeline.importers.contract import Log, Options, Trajectory, Unreadable
from tidegauge.pipeline.importers.formats.actions import declared, phrase
from tidegauge.pipeline.importers.formats.fields import (
    full_marks,
    stem,
)

_LABEL = re.compile(
    r"^(Question|Thought|Action Input|Action|Observation|Final Answer)(?: ?(\d{1,9}))?:", re.MULTILINE
)
_SHOP_EPISODE = re.compile(r"^-{17}\n(\d+)\n(?=Action: reset)", re.MULTILINE)
_SHOP_TALLY = re.compile(r"^\d+(?: [\d.e-]+){3}\n-{13}$", re.MULTILINE)
_SHOP_SCORE = re.compile(r"Your score \(min 0\.0, max 1\.0\):? (\d+(?:\.\d+)?)")
_SHOP_LIMIT = 14
_REFUSALS = ("Invalid action", "Nothing happens.")
_PROSE = re.compile(r"^(?:#{1,6} |```|~~~|\.\. )|\"\"\"", re.MULTILINE)
_MOST_OPENING_LINES = 40


def recognises(log: Log, options: Options) -> bool:
    """Documents and prompts quote transcripts too, so a plain one must be a text file with no markup."""
    head = log.head.decode(errors="replace").replace("\r\n", "\n")
    if log.name.lower().startswith("readme") or not (label := _LABEL.search(head)):
        return False
    opening = head[: label.start()]
    if _PROSE.search(opening) or opening.count("\n") > _MOST_OPENING_LINES:
        return False
    is_text = "." not in log.name or log.name.lower().endswith((".txt", ".log", ".out"))
    labels = {found[1] for found in _LABEL.finditer(head)}
    acts = {"Action", "Observation"} <= labels or {"Thought", "Action"} <= labels
    return bool(_SHOP_EPISODE.search(head)) or (is_text and acts)


def read(log: Log, options: Options) -> Iterator[Trajectory]:
    _, *shop = _SHOP_EPISODE.split(log.text)
    if shop:
        yield from map(_shopping, shop[::2], shop[1::2])
        return
    episodes = list(_episodes(log.text, stem(log)))
    if not any(episode.moves for episode in episodes):
        raise Unreadable("no line starts with `Action:`")
    for position, episode in enumerate(episodes, 1):
        if len(episodes) > 1:
            episode.task_id += f"/{position}"
        episode.stop = declared(episode.moves)
        yield episode


def _shopping(task_id: str, text: str) -> Trajectory:
    steps, *tallied = _SHOP_TALLY.split(text, maxsplit=1)
    episode = next(_episodes(steps, task_id, single=True))
    reset, *episode.moves = episode.moves
    episode.opening = reset.observation
    score = _SHOP_SCORE.search(episode.moves[-1].observation) if episode.moves else None
    if score:
        episode.success = full_marks(float(score[1]))
    elif len(episode.moves) >= _SHOP_LIMIT:
        episode.success, episode.stop = False, "max_turns"
    elif tallied:
        # With no tally either, the log was cut off in this episode, and its end is unknown.
        episode.success = False
    return episode


def _episodes(text: str, task_id: str, single: bool = False) -> Iterator[Trajectory]:
    """A new question, or numbers that start again, begin another episode."""
    opening, *parts = _LABEL.split(text)
    episode, reached = Trajectory(task_id=task_id, opening=opening.strip()), 0
    thoughts: list[str] = []
    for label, digits, body in zip(parts[::3], parts[1::3], map(str.strip, parts[2::3]), strict=True):
        moves = episode.moves
        again = digits and label in ("Thought", "Action") and int(digits) <= 1 and int(digits) <= reached
        if moves and not single and (label == "Question" or again):
            yield episode
            episode, thoughts, reached = Trajectory(task_id=task_id), [], 0
            moves = episode.moves
        if label == "Thought":
            thoughts.append(body)
        elif label in ("Action", "Final Answer"):
            moves.append(phrase(body if label == "Action" else f"finish[{body}]", "\n".join(thoughts)))
            thoughts, reached = [], int(digits or 0)
        elif label == "Action Input" and moves:
            moves[-1].action += f"[{body}]"
        elif moves:
            moves[-1].observation = f"{moves[-1].observation}\n{body}".strip()
            moves[-1].valid = not body.startswith(_REFUSALS)
        else:
            episode.opening = f"{episode.opening}\n{body}".strip()
    yield episode
