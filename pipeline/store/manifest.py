"""`run.json`: what a run is, and how it was launched."""

import json
import platform
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from msgspec import Struct

from tidegauge.pipeline.spec.custom_metric import MetricDeclaration
from tidegauge.pipeline.spec.prices import Prices
from tidegauge.pipeline.spec.run import Definition
from tidegauge.pipeline.spec.search import Looks
from tidegauge.tasks.record.episode import VERSION

_PACKAGES = ("tidegauge", "hydra-core", "joblib", "gymnasium", "aiohttp", "mlflow", "torch", "transformers")


class Manifest(Struct, kw_only=True):
    version: int = VERSION
    id: str
    """Unique in the world, and kept when the folder moves."""
    number: int
    """Runs are listed in the order in which they joined the sweep."""
    cell: str | None = None
    """The id of the first version of its cell."""
    launch: int = 0
    """The last launch that played or checked it. A cell's current version is the one with the highest."""
    outdated: bool = False
    """Something that it depended on has changed since, and it has not been launched again."""
    owner: str | None = None
    """The name under which it keeps replies to itself, if that is an earlier version's."""
    definition: Definition
    signature: str | None = None
    """Of its config, by the user who launched it."""
    planned: int
    """The episodes that the last launch asked for, and those of earlier launches."""
    repeats: int
    journal: str
    addresses: dict[str, str | None]
    """By role."""
    command: str
    launches: dict[str, float] = {}
    """Each command that played it, with the time of its first launch."""
    program: tuple[str, ...] = ("tidegauge", "run")
    """How to start another cell of this sweep: the command, less its overrides."""
    versions: dict[str, str]
    shown_at: list[int] = []
    """The smaller sizes, in episodes, at which its results were shown before it was extended."""
    looks: Looks | None = None
    prices: dict[str, Prices] = {}
    """By role, for the models that have any."""
    metrics: dict[str, MetricDeclaration] = {}
    """Those of the user's that were declared, by name."""

    def is_further_try(self, repeat: int) -> bool:
        """A gate plays only failures again, so those episodes would bias every figure."""
        return repeat >= self.repeats and not self.definition.has_no_tasks

    @property
    def is_dropped(self) -> bool:
        standing = self.looks and self.looks.standing
        return standing in ("tied", "worse", "dearer", "undecided") and self.is_partial

    @property
    def is_partial(self) -> bool:
        """Its looks have stopped it before the last task."""
        return bool(self.looks and self.planned < self.looks.tasks * self.repeats and self.looks.count > 1)


@cache
def software_versions() -> dict[str, str]:
    """Of the code that makes a result, which a process loads only once."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    if commit := _commit():
        found["commit"] = commit
    return found


def _commit() -> str | None:
    """From the checkout, or from pip's note on an install from a git URL."""
    checkout = Path(__file__).resolve().parents[2]
    with suppress(OSError, subprocess.SubprocessError, metadata.PackageNotFoundError):
        if (checkout / ".git").exists():
            describe = ["git", "--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.run(describe, cwd=checkout, capture_output=True, text=True).stdout.strip()
        origin = json.loads(metadata.distribution("tidegauge").read_text("direct_url.json") or "{}")
        return str(origin.get("vcs_info", {}).get("commit_id", ""))
    return None
