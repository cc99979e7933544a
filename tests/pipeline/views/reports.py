"""Sweeps of made-up episodes, stored as real ones are, for the report's tests."""

import msgspec

from tidegauge.pipeline.analysis.comparisons.findings import findings
from tidegauge.pipeline.analysis.results import analyse
from tidegauge.pipeline.spec.run import NO_MEMORY, Definition
from tidegauge.pipeline.store.manifest import Manifest
from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.views.report.page import write_report
from tidegauge.tasks.contract import Task
from tidegauge.tasks.record.episode import Episode, Turn

MEMORIES = {"full": "tidegauge.controllers.memory.plain.FullMemory", "none": NO_MEMORY}


def walk(task, actions, success=False, **fields):
    """An episode on a line: `l` and `r` move, and any other action stays."""
    at, turns = 0, []
    for action in actions:
        state, at = at, at + {"l": -1, "r": 1}.get(action, 0)
        turns.append(
            Turn(state=str(state), action=action, observation=f"At {at}.", valid=True, progress=None)
        )
    ending = {True: "solved", False: "max_turns", None: "error"}[success]
    return Episode(**{"task_id": task, "ending": ending, "success": success, "turns": turns} | fields)


def solving(solved, of):
    return [walk(f"t{n}", "r", success=n < solved) for n in range(of)]


def manifest(
    model,
    episodes,
    number=0,
    memory="full",
    task="line",
    horizon=10,
    window=None,
    remedy="none",
    controller="llm",
    **kind,
):
    remembering = {"_target_": MEMORIES.get(memory, "tidegauge.controllers.memory.plain.WindowMemory")}
    definition = Definition(
        identity=str(number),
        memory_arms=f"{task} {model}",
        choices={"task": task, "model": model, "controller": controller, "memory": memory}
        | {"remedy": remedy, "worker": ""},
        typed=[],
        swept=[],
        no_memory=memory == "none" or window == 0,
        config={
            "max_turns": horizon,
            "controller": {},
            "remedy": {},
            "output_dir": "outputs",
            "path": model,
            "task": {"_target_": "made.Up", "horizon": horizon, "show_kinds": False, "termination": "auto"},
            "memory": remembering | {"window": window},
        },
        **kind,
    )
    return Manifest(
        id=str(number),
        number=number,
        definition=definition,
        planned=len(episodes),
        repeats=1 + max((each.repeat for each in episodes), default=0),
        journal="none",
        addresses={},
        command=f"tidegauge run model={model}",
        versions={"tidegauge": "1.2.3"},
    )


def store(sweep, model, episodes, **settings):
    number = len(list(sweep.glob("runs/*")))
    folder = RunFolder(sweep / "runs" / f"run{number}")
    folder.save(manifest(model, episodes, number, **settings), [Task(each.task_id) for each in episodes])
    (folder.path / "episodes.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(episodes))
    return folder.path


def judged(sweep):
    paths = sorted(sweep.glob("runs/*"), key=lambda path: RunFolder(path).manifest.number)
    return analyse([*map(RunFolder, paths)], launched=paths)


def report(sweep, runs=None):
    runs = runs or judged(sweep)
    write_report(sweep, runs, findings(runs))
    return sweep / "report.html"
