"""Playing one job. It imports neither MLflow nor matplotlib."""

import asyncio
import gc
import os
import resource
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from pathlib import Path

from tidegauge.controllers.models.contract import ActionFormat, ModelUnusable, Request
from tidegauge.controllers.models.conversation import Conversation
from tidegauge.pipeline.planning.components import factory
from tidegauge.pipeline.planning.imports import import_from
from tidegauge.pipeline.planning.spec import ModelSpec
from tidegauge.pipeline.playing.caller import Caller
from tidegauge.pipeline.playing.gate import Gate
from tidegauge.pipeline.playing.handle import Door, Place
from tidegauge.pipeline.playing.jobs import Attempt, Job, Lane
from tidegauge.pipeline.playing.ledger import Ledger
from tidegauge.pipeline.playing.rig import FIRST_PROMPT_TOO_LONG, Rig
from tidegauge.pipeline.playing.seating import seating
from tidegauge.pipeline.playing.status import Status
from tidegauge.pipeline.playing.turnstile import Turnstile
from tidegauge.pipeline.store.journal import Entry, Journal, key_of
from tidegauge.pipeline.store.lines import Appender, Halt
from tidegauge.tasks.awaiting import awaited, run_to_end
from tidegauge.tasks.contract import Task, TaskSet
from tidegauge.tasks.seeds import digest

HEARTBEAT_SECONDS = 0.25


def play_job(job: Job) -> Status:
    os.chdir(job.cwd)
    os.environ["TIDEGAUGE_CORES"] = str(job.cores)
    import_from(*job.import_folders)
    _allow_open_files(job)
    try:
        return run_to_end(_Worker(job).play())
    finally:
        with suppress(OSError):
            sys.stdout.flush()  # A worker is killed, with what the user's code has printed.


def _allow_open_files(job: Job) -> None:
    """Each request holds a socket and each attempt its journal, where a shell may allow 256 files in all."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 256 + len(job.specs) + 4 * job.concurrency * len(job.lanes)
    if 0 <= allowed < needed:  # A negative limit is none.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (needed if most < 0 else min(needed, most), most))


class _Worker:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.scratch = job.sweep / ".running"
        self.status = Status.paid_by(self.scratch, job.number)
        # Runs on one task set share it, and so whatever it has loaded or graded.
        nodes = {digest(spec.task): spec.task for spec in job.specs.values()}
        task_sets: dict[str, TaskSet] = {key: factory(node)() for key, node in nodes.items()}
        self.rigs = {folder: Rig(spec, task_sets[digest(spec.task)]) for folder, spec in job.specs.items()}
        self.parts = {folder: Appender(folder / "parts" / f"{job.number}.jsonl") for folder in job.specs}
        self.gates: defaultdict[str, Gate] = defaultdict(lambda: Gate(job.concurrency))
        self.models = {model.identity: model for lane in job.lanes for model in lane.models}
        self.callers = {identity: self._caller(model) for identity, model in self.models.items()}
        self.turnstile = Turnstile()
        self.halt: Halt | None = None
        cap = job.options.max_sweep_cost
        self.ledger = Ledger(self.scratch / "ledger", job.number, cap) if cap else None

    async def play(self) -> Status:
        async with AsyncExitStack() as stack:
            for file in filter(None, [*self.parts.values(), self.ledger]):
                stack.callback(file.close)
            stack.callback(self.status.publish, self.scratch, self.job.number)
            stack.push_async_callback(self._close_models)
            stack.callback(asyncio.create_task(self._heartbeat()).cancel)
            # What start-up allocated lives on, and need not be walked at each collection.
            gc.freeze()
            stack.callback(gc.unfreeze)
            # Turns make many objects that live on, and few cycles.
            stack.callback(gc.set_threshold, *gc.get_threshold())
            gc.set_threshold(20_000)
            await asyncio.gather(*map(self._play_lane, self.job.lanes))
        return self.status

    def _caller(self, model: ModelSpec) -> Caller:
        gate = self.gates[model.address or model.identity]
        proof = self.scratch / f"{model.identity}.replied"
        return Caller(factory(model.node)(), gate, self.job.options.max_outage, self._before_sending, proof)

    async def _close_models(self) -> None:
        for identity, caller in self.callers.items():
            await awaited(getattr(caller.model, "close", lambda: None)())
            if caller.stopped:
                self.status.stops.append(f"{self.models[identity].name}: {caller.stopped}")
                self.status.misconfigured |= isinstance(caller.stopped, ModelUnusable)

    async def _heartbeat(self) -> None:
        while True:
            troubles = (caller.trouble() for caller in self.callers.values())
            self.status.troubles = [trouble for trouble in troubles if trouble]
            self.status.publish(self.scratch, self.job.number)
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _play_lane(self, lane: Lane) -> None:
        seats, parties = seating(self.job, lane)
        await asyncio.gather(*(self._fill_seat(lane, parties) for _ in range(seats)))

    async def _fill_seat(self, lane: Lane, parties: Iterator[list[Attempt]]) -> None:
        for party in parties:
            if self.halt or any(self.callers[model.identity].stopped for model in lane.models):
                return
            await asyncio.gather(*(self._attempt(lane, attempt) for attempt in party))

    async def _attempt(self, lane: Lane, attempt: Attempt) -> None:
        with closing(Journal(self.job.sweep, lane.journal, attempt.task_id, attempt.repeat)) as journal:
            runs = attempt.tasks.items()
            await asyncio.gather(*(self._play(run, task, attempt.repeat, journal) for run, task in runs))

    async def _play(self, run: Path, task: Task, repeat: int, journal: Journal) -> None:
        rig = self.rigs[run]
        owner = None if self.job.options.share_replies else run.name
        doors = {role: self._door(model, journal, owner) for role, model in rig.spec.models.items()}
        try:
            episode = await rig.play(task, repeat, rig.meter(task, repeat, doors))
            self.parts[run].append(episode)
        except Halt as halt:
            # Requests in flight are paid for, so the other episodes are left to journal their replies.
            if not self.halt:
                self.halt = halt
                self.status.stops.append(str(halt))
            return
        self.status.episodes += 1
        self.status.errors += episode.ending == "error"
        self.status.misconfigured |= (episode.error or "").startswith(FIRST_PROMPT_TOO_LONG)

    def _door(self, model: ModelSpec, journal: Journal, owner: str | None) -> Door:
        action_format: ActionFormat = getattr(self.callers[model.identity].model, "action_format", "text")
        return Door(partial(self._answer, model, journal, owner), model.options, action_format)

    async def _answer(
        self, model: ModelSpec, journal: Journal, owner: str | None, request: Request, place: Place
    ) -> Entry:
        key = key_of(model.identity, request, place, owner)
        paid = False

        async def pay() -> Entry:
            nonlocal paid
            reply, seconds = await self.callers[model.identity].call(request)
            entry = Entry(
                key=key,
                model=model.identity,
                reply=reply,
                prompt_chars=Conversation.of(request.messages).characters,
                seconds=round(seconds, 4),
            )
            entry.cost_usd = model.options.cost(*entry.tokens)
            paid = True
            return entry

        entry = await journal.answer(key, pay)
        if paid:
            self._charge(entry)
            await self.turnstile.enter()
        else:
            self.status.reused += 1
        return entry

    def _charge(self, entry: Entry) -> None:
        self.status.calls += 1
        self.status.tokens += (entry.reply.prompt_tokens or 0) + (entry.reply.completion_tokens or 0)
        self.status.cost += entry.cost_usd or 0
        if self.ledger:
            self.ledger.charge(entry.cost_usd or 0)

    def _before_sending(self) -> None:
        if self.halt:
            raise Halt(*self.halt.args)
        if self.ledger:
            self.ledger.check()
