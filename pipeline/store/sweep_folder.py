"""A sweep's folder: its runs, and the lock that lets one launch at a time write to it."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from tidegauge.pipeline.spec.plan import PlannedRun
from tidegauge.pipeline.spec.settings import SweepOptions
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.tasks.errors import UserError


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.scratch = self.path / ".running"

    @classmethod
    def existing(cls, path: Path) -> "SweepFolder":
        sweep = cls(path)
        if not sweep.runs():
            raise UserError(f"{path} is not a sweep's folder: it has no runs/*/run.json.")
        return sweep

    @classmethod
    def of(cls, options: SweepOptions) -> "SweepFolder":
        """With no name, a new folder named after the time. Making it keeps apart launches of one second."""
        output_dir = Path(options.output_dir)
        if options.name is not None:
            return cls(output_dir / str(options.name))
        stamp = f"{datetime.now():%Y-%m-%d_%H-%M-%S}"
        for number in count(1):
            sweep = cls(output_dir / (stamp if number == 1 else f"{stamp}_{number}"))
            if sweep._make(exist_ok=False):
                break
        return sweep

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The operating system frees the lock of a killed launch, so none is ever stale."""
        self._make(exist_ok=True)
        try:
            held = FileLock(self.path / ".lock", timeout=0).acquire()
        except Timeout:
            raise UserError(f"{self.path} is already running. Wait for it, or choose another name.") from None
        with held:
            shutil.rmtree(self.scratch, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def runs(self) -> list[RunFolder]:
        folders = [RunFolder(path.parent) for path in self.path.glob("runs/*/run.json")]
        return sorted(folders, key=lambda folder: folder.manifest.number)

    def folder_for(self, run: PlannedRun) -> RunFolder:
        """The folder that holds this run, or the one that will. Changed task data makes another run."""
        definition = run.definition
        words = [definition.choices["task"], definition.choices["controller"]]
        if model := run.spec.models.get("model"):
            words = [words[0], model.name, definition.choices["memory"]]
        name = "-".join(re.sub(r"[^\w.]+", "_", word, flags=re.ASCII).strip("_.")[-40:] for word in words)
        mark = definition.identity[:8]
        # The mark alone finds a run, since it may have been typed another way the first time.
        for path in sorted(self.path.glob(f"runs/*-{mark}*/run.json")):
            folder = RunFolder(path.parent)
            same = folder.manifest.definition.identity == definition.identity
            if same and folder.agrees_with(run.tasks, run.source_ids):
                return folder
        paths = (self.path / "runs" / f"{name}-{mark}{f'-{n}' if n > 1 else ''}" for n in count(1))
        return RunFolder(next(path for path in paths if not (path / "run.json").exists()))

    def _make(self, exist_ok: bool) -> bool:
        try:
            self.path.mkdir(parents=True, exist_ok=exist_ok)
        except OSError as error:
            if isinstance(error, FileExistsError) and self.path.is_dir():
                return False
            raise UserError(f"Cannot make {self.path}: {error.strerror}. Check output_dir.") from error
        return True


def run_at(path: Path) -> RunFolder:
    """The run in this folder, which may also be a sweep of one run."""
    path = path.expanduser()
    if (path / "run.json").is_file():
        return RunFolder(path)
    runs = SweepFolder(path).runs()
    if not runs:
        raise UserError(f"{path} is not a run's folder. Try outputs/NAME/runs/RUN.")
    if len(runs) > 1:
        raise UserError(
            f"{path} has {len(runs)} runs. Name one, such as {path / 'runs' / runs[0].path.name}."
        )
    return runs[0]
