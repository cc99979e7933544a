"""One launch of a sweep: record the plan, play what is open, and report."""

import asyncio
import shlex
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from tidegauge.controllers.models.secrets import Secrets
from tidegauge.pipeline.judging.results import RunResult, judge
from tidegauge.pipeline.judging.savings import report_savings
from tidegauge.pipeline.planning import growth
from tidegauge.pipeline.planning.components import blaming
from tidegauge.pipeline.planning.plan import Plan
from tidegauge.pipeline.planning.planner import PlannedRun
from tidegauge.pipeline.planning.spec import ModelSpec
from tidegauge.pipeline.playing.cluster import Cluster
from tidegauge.pipeline.playing.enrolment import enrol, record
from tidegauge.pipeline.playing.forks import Forks
from tidegauge.pipeline.playing.jobs import OpenRun, cut
from tidegauge.pipeline.playing.ledger import Ledger
from tidegauge.pipeline.playing.lifetime import terminate_like_ctrl_c
from tidegauge.pipeline.playing.status import Status
from tidegauge.pipeline.playing.workers import play_jobs
from tidegauge.pipeline.publish import publish, save
from tidegauge.pipeline.store import journal
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.pipeline.tracking.tracker import Tracker
from tidegauge.pipeline.views.terminal import live_progress, say, spending
from tidegauge.tasks.awaiting import awaited, run_to_end
from tidegauge.tasks.errors import UserError

MOST_RESTARTS = 2


@dataclass
class Outcome:
    folder: Path
    runs: list[RunResult]
    """Those of this launch, in the order of its cells."""
    complete: bool


def launch(
    plan: Plan,
    command: Sequence[str],
    program: tuple[str, ...] = ("tidegauge", "run"),
    forks: Forks | None = None,
) -> Outcome:
    """`command` is what would resume this launch, and `program` what would start another cell beside it."""
    options = plan.options
    output_dir = Path(options.output_dir)
    sweep = (
        SweepFolder.unnamed(output_dir)
        if options.name is None
        else SweepFolder(output_dir / str(options.name))
    )
    with terminate_like_ctrl_c(), sweep.locked(), ExitStack() as stack:
        tracker = None
        if options.tracking.enabled:
            tracker = stack.enter_context(closing(Tracker(options.tracking, sweep.path.parent)))
        cluster = None
        if options.scheduler:
            cluster = stack.enter_context(closing(Cluster(options.scheduler)))
        return _Launch(plan, sweep, command, program, tracker, cluster, forks).run()


class _Launch:
    def __init__(
        self,
        plan: Plan,
        sweep: SweepFolder,
        command: Sequence[str],
        program: tuple[str, ...],
        tracker: Tracker | None,
        cluster: Cluster | None,
        forks: Forks | None,
    ) -> None:
        self.plan = plan
        self.sweep = sweep
        self.tracker = tracker
        self.cluster = cluster
        self.forks = forks
        self.folders: dict[Path, PlannedRun] = {}
        self.status = Status()
        named = [] if plan.options.name is not None else [f"name={sweep.path.name}"]
        self.secrets = Secrets([plan.options.mlflow, *(model.node for model in _models(plan.runs))])
        self.program = program
        self.command = shlex.join(map(self.secrets.hide_in_argument, [*command, *named]))

    def run(self) -> Outcome:
        try:
            self.folders = enrol(self.sweep, self.plan.runs)
            self._record()
            self._play()
            growing = any(run.spec.growth for run in self.plan.runs)
            while growing and self._all_played() and (news := growth.grow(self.folders)):
                say("\n".join(news))
                self._record()
                self._play()
        except KeyboardInterrupt:
            self.status.stops.append("Interrupted.")
            # Whoever interrupts wants the terminal back. The next launch logs the runs.
            self.tracker = None
        except OSError as error:
            self._cannot_write(error)
        return self._report()

    def _record(self) -> None:
        record(self.sweep, self.folders, self.command, self.program)

    def _play(self) -> None:
        runs = self._open_runs()
        total = sum(len(run.episodes) for run in runs)
        asked = sum(len(run.episodes) for run in self.plan.runs)
        size = f"{_count(len(self.folders), 'run')}, {_count(asked, 'episode')}"
        done = f", {asked - total:,} already done" if total < asked else ""
        say(f"Sweep {self.sweep.path.name}: {size}{done}.")
        unready = run_to_end(self._prepare_models(runs))
        progress = live_progress(total, lambda: self.status + Status.gather(self.sweep.scratch))
        with nullcontext() if self.plan.interactive else progress:
            for restarts in range(MOST_RESTARTS + 1):
                try:
                    self._play_runs(_without(runs, unready))
                    return
                except BrokenExecutor as error:
                    cause = self.secrets.excerpt(str(error)).rstrip(".")
                    if restarts < MOST_RESTARTS:
                        say("A worker died. Starting new ones where it stopped.", "yellow")
                        runs = self._open_runs()
        self.status.stops.append(
            f"The cluster keeps failing ({cause}). Check that its scheduler and its workers are running."
            if self.cluster
            else "Workers keep dying, perhaps for lack of memory. Try a lower n_jobs."
        )

    def _open_runs(self) -> list[OpenRun]:
        runs = []
        for path, run in self.folders.items():
            folder = RunFolder(path)
            folder.merge()
            if episodes := run.lacking(folder.endings()):
                runs.append(OpenRun(path, run.spec, episodes))
        return runs

    async def _prepare_models(self, runs: Sequence[OpenRun]) -> set[str]:
        """Reach each server and fetch each model. Returns those that failed, which do not stop the rest."""
        unready = set()

        async def prepare(identity: str, name: str) -> None:
            try:
                with blaming("model"):
                    await awaited(getattr(self.plan.models[identity], "prepare", lambda: None)())
            except UserError as error:
                unready.add(identity)
                self.status += Status(stops=[f"{name}: {error}"], misconfigured=True)

        names = {model.identity: model.name for model in _models(runs)}
        await asyncio.gather(*(prepare(identity, name) for identity, name in names.items()))
        if unready and _without(runs, unready):
            say("\n".join([*self.status.stops, "The other runs go on."]), "yellow")
        return unready

    def _play_runs(self, runs: Sequence[OpenRun]) -> None:
        if not runs:
            return
        options, scratch = self.plan.options, self.sweep.scratch
        if self.cluster:
            # What this machine knows of GPUs says nothing of the workers'.
            workers, copies = max(self.cluster.workers, options.n_jobs), dict.fromkeys(self.plan.models)
        else:
            workers = options.workers
            copies = {
                identity: getattr(model, "copies", None) for identity, model in self.plan.models.items()
            }
        jobs = cut(runs, self.sweep.path, options, workers, copies)
        scratch.mkdir(exist_ok=True)
        if options.max_sweep_cost:
            prices = {model.identity: model.options for model in _models(self.plan.runs)}
            Ledger.start(scratch / "ledger", len(jobs), journal.total_cost(self.sweep.path, prices))
        played, forks, self.forks = None, self.forks, None
        try:
            played = self.cluster.play(jobs, scratch) if self.cluster else play_jobs(jobs, workers, forks)
        finally:
            played = played or Status.gather(scratch)
            for path in scratch.glob("*.status"):
                path.unlink()
            self.status += played

    def _report(self) -> Outcome:
        runs: list[RunResult] = []
        try:
            runs = judge(self.sweep.runs(), self.folders)
            if any(run.metrics["episodes"] for run in runs):
                self._publish(runs)
        except KeyboardInterrupt:
            self.status.stops.append("Interrupted before all result files were written.")
        except OSError as error:
            self._cannot_write(error)

        own = [run for run in runs if run.folder in self.folders]
        if self._never_started(runs):
            raise UserError((self.status.stops or [warning for run in own for warning in run.warnings])[0])
        complete = self._all_played()
        if not complete:
            say(
                "\n".join([*self.status.stops, "The sweep is incomplete. This goes on where it stopped:"]),
                "yellow",
            )
            say(f"  {self.command}")
        return Outcome(
            self.sweep.path, sorted(own, key=lambda run: [*self.folders].index(run.folder)), complete
        )

    def _all_played(self) -> bool:
        lacking = (run.lacking(RunFolder(path).endings()) for path, run in self.folders.items())
        return not self.status.stops and not any(lacking)

    def _never_started(self, runs: Sequence[RunResult]) -> bool:
        """A set-up fault kept anything from being played, which makes it the user's mistake to mend."""
        scored = any(run.metrics["scored"] for run in runs if run.folder in self.folders)
        return self.status.misconfigured and not scored and not self.status.calls

    def _publish(self, runs: Sequence[RunResult]) -> None:
        if self._never_started(runs):
            save(self.sweep, runs)
            return
        if paid := spending(self.status):
            say(f"This launch: {paid}.")
        with suppress(OSError):  # `publish` reports a full disk, after it has printed the table.
            if savings := report_savings(self.sweep.path, runs):
                say(savings, stderr=False)
        publish(self.sweep, runs, self.tracker, self.command)

    def _cannot_write(self, error: OSError) -> None:
        self.status += Status(stops=[f"Cannot write in {self.sweep.path}: {error.strerror}."])


def _models(runs: Sequence[PlannedRun | OpenRun]) -> list[ModelSpec]:
    return [model for run in runs for model in run.spec.models.values()]


def _without(runs: Sequence[OpenRun], identities: set[str]) -> list[OpenRun]:
    return [run for run in runs if identities.isdisjoint(model.identity for model in _models([run]))]


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
