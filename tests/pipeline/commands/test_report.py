import json
import shutil
from pathlib import Path

import pytest

from tests.server import failure
from tests.sweeps import Launched
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.store.sweep_folder import SweepFolder


@pytest.fixture
def report(home, capfd, monkeypatch):
    monkeypatch.setattr("tidegauge.pipeline.publish.write_pictures", lambda *_: None)

    def run(*arguments):
        status = main(["report", "--no-mlflow", *arguments])
        folder = arguments[arguments.index("--out") + 1] if "--out" in arguments else arguments[0]
        return Launched(status, *capfd.readouterr(), Path(folder))

    return run


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_rescored_sweep_says_so_until_it_is_rebuilt_at_its_own_horizon(sweep, report):
    played = sweep("controller=oracle", "task.limit=5")
    before, turns = contents("outputs/s"), [len(episode["turns"]) for episode in played.episodes()]
    rescored = report("outputs/s", "--horizon=4")
    assert (rescored.status, rescored.row["horizon"], rescored.row["max_turns"]) == (0, "4", "10")
    assert float(rescored.row["auv"]) == pytest.approx(sum(max(4.5 - k, 0) / 4 for k in turns) / 5)
    for pattern in ("results.md", "results.tex", "runs/*/metrics.json"):
        assert "Rescored at a horizon of 4" in next(played.folder.glob(pattern)).read_text()
    assert "lower bound" in report("outputs/s", "--horizon=50").out
    (played.folder / "results.csv").unlink()
    assert report("outputs/s").status == 0
    assert contents("outputs/s") == before


def test_joined_sweeps_pair_their_memory_arms_and_stand_alone(sweep, serve, report):
    settings = [*serve().settings, "task.limit=6"]
    together = sweep("-m", *settings, "memory=full,none")
    sweep(*settings, "memory=full", name="a")
    sweep(*settings, "memory=none", name="b")
    before = contents("outputs")
    joined = report("outputs/a", "outputs/b", "--out", "joined")
    assert (joined.status, joined.outcome()) == (0, together.outcome())
    assert joined.rows[0]["memory_index"]
    assert contents("outputs") == before
    ids = [json.loads(path.read_bytes())["id"] for path in Path().rglob("run.json")]
    assert len(set(ids)) == len(ids) == 6
    shutil.rmtree("outputs")
    assert (report("joined").status, main(["replay", "joined"])) == (0, 0)


def test_a_run_that_two_sweeps_share_counts_each_episode_once(sweep, report):
    whole = sweep("controller=random", "task.limit=6")
    ids = [f"'{episode['task_id']}'" for episode in whole.episodes()]
    sweep("controller=random", f"task.ids=[{','.join(ids[:4])}]", name="a")
    sweep("controller=random", f"task.ids=[{','.join(ids[2:])}]", name="b")
    joined = report("outputs/a", "outputs/b", "./outputs/a/", "--out", "joined")
    assert (joined.status, joined.row["planned"], joined.row["auv"]) == (0, "6", whole.row["auv"])
    assert joined.endings == whole.endings


def test_equal_settings_with_other_outcomes_stay_apart_with_their_own_partners(sweep, serve, report):
    def by_memory(request):
        return f"<action>{'down' if len(request['messages']) % 4 else 'right'}</action>"

    server = serve()
    grid = ["-m", *server.settings, "task.limit=8", "memory=full,none"]
    rows = sweep(*grid, name="a").rows
    server.script = by_memory
    rows += sweep(*grid, name="b").rows
    joined = report("outputs/a", "outputs/b", "--out", "joined")
    assert len({row["run"] for row in joined.rows}) == 4
    for name in ("auv", "memory_index"):
        assert [row[name] for row in joined.rows] == [row[name] for row in rows]
    assert "memory=full #2" in joined.out


def test_a_sweep_with_errors_is_incomplete(sweep, serve, report):
    answers = iter(["<action>give_up</action>"])
    server = serve(lambda _: next(answers, None) or failure(400))
    assert sweep(*server.settings, "task.limit=2").status == 3
    rebuilt = report("outputs/s")
    assert (rebuilt.status, rebuilt.row["scored"]) == (3, "1")


def test_mistakes_are_named_and_change_nothing(sweep, report):
    sweep("controller=oracle", "task.limit=1")
    shutil.copytree("outputs/s", "outputs/t")
    Path("notes.txt").write_text("mine")
    before = contents(".")
    for arguments, cause in [
        (["outputs"], "not a sweep's folder"),
        (["outputs/s", "--horizon=0"], "from 1 to"),
        (["outputs/s", "outputs/t"], "--out"),
        (["outputs/s", "--out", "outputs/t"], "in use"),
        (["outputs/s", "--out", "notes.txt"], "in use"),
        (["outputs/s", "--out", "outputs/s/inner"], "lies in"),
    ]:
        refused = report(*arguments)
        assert (refused.status, cause in refused.err) == (2, True), refused.err
    assert contents(".") == before
    with SweepFolder(Path("outputs/s")).locked():
        assert "already running" in report("outputs/s").err
        assert "already running" in report("outputs/s", "--out", "copy").err
    assert report("outputs/s", "--out", "copy").status == 0
