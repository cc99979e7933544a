"""What a diagnosis reads, and what it says."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tidegauge.pipeline.analysis.metrics.score import Score
from tidegauge.pipeline.store.run_folder import Manifest


class Tried(NamedTuple):
    """What came of a change that the sweep already holds."""

    helps: bool
    result: str


class Case(NamedTuple):
    folder: Path
    manifest: Manifest
    scores: Sequence[Score]
    """With a stand-in for each episode that was not played."""
    horizon: int
    prompts_cut: bool = False
    without_memory: Sequence[Score] = ()
    """The same run with no memory."""
    tried: Callable[[str, str], Tried | None] = lambda key, value: None


@dataclass
class Finding:
    """A run's bottleneck, or a question that its tasks are too few to settle."""

    title: str
    evidence: str
    episodes: list[tuple[str, int]]
    """A few to read, by task id and repeat."""
    advice: str
    command: str | None = None
    settled: bool = True
    """False for a question."""
    answered: bool = False
    """A run of the sweep already shows a change that helps."""


def show_command(run: Path, task_id: str, repeat: int) -> str:
    options = [f"--repeat={repeat}"] * bool(repeat) + ["--"] * task_id.startswith("-")
    return shlex.join(["tidegauge", "show", *options, str(run), task_id])
