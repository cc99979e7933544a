"""The Thought, Action and Observation lines of a ReAct transcript."""

import re
from collections.abc import Iterator

from tidegauge.pipeline.importers.contract import Trajectory
from tidegauge.tasks.record.conversation.actions import phrase, rejected

LABEL = re.compile(
    r"^(Question|Thought|Action Input|Action|Observation|Final Answer|(?:Act|Obs)(?= \d)|ohh\.\.\.)"
    r"(?: ?(\d{1,9}))?:",
    re.MULTILINE,
)
_REJECTED = re.compile(r"^ohh\.\.\.(.*(?:\n(?!Thought \d).*)*+)", re.MULTILINE)
"""How ReAct's notebooks print a reply that they cannot split. Its own lines may look like labels."""
PRINTS_PROMPT = "the output seems to hold the prompt, whose examples are no episodes. Print the steps alone."
_REFUSALS = ("Invalid action", "Nothing happens.")


def episodes_of(text: str, task_id: str, single: bool = False) -> Iterator[Trajectory]:
    """A new question, numbers that start again, or a step after a final answer begin another episode."""
    text = _REJECTED.sub(lambda reply: "ohh...:" + reply[1].replace("\n", "\n "), text)
    opening, *parts = LABEL.split(text)
    episode, reached, answered = Trajectory(task_id=task_id, opening=opening.strip()), 0, False
    thoughts: list[str] = []
    for label, digits, body in zip(parts[::3], parts[1::3], map(str.strip, parts[2::3]), strict=True):
        restarts = digits and int(digits) <= min(1, reached)
        again = label in ("Thought", "Action", "Act") and (answered or restarts)
        if episode.moves and not single and (label == "Question" or again):
            yield episode
            episode, thoughts, reached, answered = Trajectory(task_id=task_id), [], 0, False
        moves = episode.moves
        if label == "Thought":
            thoughts.append(body)
        elif label == "ohh...":
            moves.append(rejected(body.replace("\n ", "\n")))
        elif label in ("Action", "Act", "Final Answer"):
            answered = label == "Final Answer"
            moves.append(phrase(f"finish[{body}]" if answered else body, "\n".join(thoughts)))
            thoughts, reached = [], int(digits or 0)
        elif label == "Action Input" and moves:
            moves[-1].action += f"[{body}]"
        elif moves:
            moves[-1].observation = f"{moves[-1].observation}\n{body}".strip()
            moves[-1].valid = not body.startswith(_REFUSALS)
        else:
            episode.opening = f"{episode.opening}\n{body}".strip()
    yield episode
