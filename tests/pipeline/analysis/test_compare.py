import json
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pipeline.analysis.metrics.episodes import played, turn
from tidegauge.pipeline.analysis.compare import compare
from tidegauge.pipeline.analysis.metrics.differences import difference, smallest_effect
from tidegauge.pipeline.analysis.metrics.intervals import ratio_difference
from tidegauge.pipeline.analysis.metrics.table import METRICS
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.spec.run import Definition
from tidegauge.pipeline.store.run_folder import Manifest, RunFolder
from tidegauge.tasks.record import Episode, Usage

HORIZON = 20


def episode(task, turns=2, ending="solved", looping=False, **fields):
    steps = [turn(state="A" if looping else str(n)) for n in range(turns)]
    success = None if ending in ("error", "unknown") else ending == "solved"
    return Episode(task_id=str(task), turns=steps, ending=ending, success=success, **fields)


def many(count=12, **fields):
    return [episode(n, **fields) for n in range(count)]


@pytest.fixture
def store(home):
    def save(name, episodes, horizon=10, imported=False):
        choices = {"task": "t", "model": name, "controller": "llm", "memory": "", "remedy": "", "worker": ""}
        definition = Definition(
            identity=name,
            memory_arms=name,
            choices=choices,
            typed=[],
            swept=[],
            imported=imported,
            config={"max_turns": horizon, "path": name},
        )
        manifest = Manifest(
            id=name,
            number=1,
            definition=definition,
            planned=len(episodes),
            repeats=1,
            journal="",
            addresses={},
            command="",
            versions={},
        )
        folder = RunFolder(home / name / "runs" / "r")
        folder.save(manifest, [])
        (folder.path / "episodes.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(episodes))
        return folder.path

    return save


def test_each_metric_is_judged_in_its_own_direction(store):
    a = store("a", many(turns=10, ending="max_turns", looping=True, usage=Usage(10, 900, 50, None)))
    b = store("b", many(usage=Usage(2, 9000, 10, 0.1)))
    forth, back = compare(a, b), compare(b, a)
    found = {name: (round(each.difference, 9), each.verdict) for name, each in forth.metrics.items()}
    assert (found["auv"], found["loop_ratio"]) == ((0.85, "better"), (-0.9, "better"))
    assert (found["turns_per_episode"], found["prompt_tokens_per_episode"]) == (
        (-8, "better"),
        (8100, "worse"),
    )
    assert "cost_usd_per_episode" not in found
    assert (len(forth.gained), forth.lost, back.lost, back.verdict) == (12, [], forth.gained, "worse")


def test_json_stands_alone_and_only_a_regression_fails(store, capfd):
    store("good", many()), store("bad", many(ending="failed"))
    assert main(["compare", "good", "bad", "--json", "--fail-on-regression"]) == 1
    printed = json.loads(capfd.readouterr().out)
    assert (printed["version"], printed["verdict"], printed["metrics"]["auv"]["a"]) == (1, "worse", 0.85)
    assert main(["compare", "good", "bad"]) == main(["compare", "bad", "good", "--fail-on-regression"]) == 0


def test_what_is_left_out_is_named_and_errors_do_not_pass_the_gate(store):
    a = store("a", [episode("x"), episode("y"), episode("only-a"), episode("x", repeat=1)])
    b = store("b", [episode("x"), episode("y", ending="error"), episode("only-b")])
    found = compare(a, b)
    assert (found.a.unshared, found.b.unshared, found.b.unscored) == (["only-a"], ["only-b"], ["y"])
    assert (found.metrics["auv"].tasks, found.lost, len(found.notes)) == (1, [], 1)
    assert main(["compare", "a", "b", "--fail-on-regression"]) == 3


def test_a_longer_budget_is_no_advantage_unless_it_is_asked_about(store):
    a, b = store("a", many(turns=5, ending="max_turns"), horizon=5), store("b", many(turns=8))
    fair = compare(a, b)
    assert (fair.horizon, {each.difference for each in fair.metrics.values()}) == (5, {0})
    assert "the shorter" in fair.notes[0]
    assert compare(a, b, 10).metrics["auv"].difference == pytest.approx(0.25)


def test_a_log_keeps_its_successes_past_the_other_horizon(store):
    a, b = store("a", many(), horizon=2, imported=True), store("b", many(turns=8), horizon=8, imported=True)
    assert (compare(a, b).metrics["success_rate"].b, compare(a, b).metrics["auv"].b) == (1, 0.5 / 8)


def test_logs_with_no_verdicts_compare_loops_but_cannot_pass_the_gate(store, capfd):
    a = store("a", many(turns=10, ending="unknown"), imported=True)
    b = store("b", many(turns=10, ending="unknown", looping=True), imported=True)
    assert (compare(a, b).verdict, compare(a, b).metrics["loop_ratio"].verdict) == (None, "worse")
    assert (main(["compare", "a", "b"]), main(["compare", "a", "b", "--fail-on-regression"])) == (0, 2)
    assert "AUV cannot be compared" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("other", "no episode in common"),
        ("changed", "two different tasks"),
        ("nowhere", "not a run's"),
        ("a --horizon=0", "--horizon"),
    ],
)
def test_a_mistake_is_named(store, capfd, arguments, words):
    store("a", many(task_hash="1")), store("changed", many(task_hash="2")), store("other", [episode("z")])
    assert main(["compare", "a", *arguments.split(), "--json"]) == 2
    out, err = capfd.readouterr()
    assert (out, words in err) == ("", True)


def test_a_task_id_stays_text(store, capfd):
    store("a", [episode("[/b]\x1b[2J\n", ending="failed")]), store("b", [episode("[/b]\x1b[2J\n")])
    assert main(["compare", "a", "b"]) == 0
    assert r"([/b]\x1b[2J )" in capfd.readouterr().out


def test_played_runs_compare_as_their_rows_say(sweep):
    launched = sweep("-m", "controller=random,oracle")
    found = compare(*(launched.folder / "runs" / row["run"] for row in launched.rows))
    for name in ("auv", "success_rate", "progress_auv", "loop_ratio", "invalid_action_rate"):
        assert [found.metrics[name].a, found.metrics[name].b] == pytest.approx(
            [float(row[name]) for row in launched.rows]
        )
    assert main(["compare", str(launched.folder), str(launched.folder)]) == 2


counts = st.tuples(st.integers(0, 9), st.integers(1, 9)).map(lambda pair: (pair[0], sum(pair)))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=9))
def test_swapping_the_runs_mirrors_a_difference_of_ratios(tasks):
    forth, back = ratio_difference(tasks, 10), ratio_difference([(b, a) for a, b in tasks], 10)
    assert forth == pytest.approx((-back.estimate, -back.high, -back.low))
    assert -1 <= forth.low <= forth.estimate <= forth.high <= 1
    assert forth.low < forth.high


@pytest.fixture(scope="module")
def outcomes():
    """For each of 100 tasks: a failure, then a success at each of the first ten turns."""
    return [[played(n, 1, "failed"), *(played(n, k) for k in range(1, 11))] for n in range(100)]


def trial(chance, outcomes, gain):
    """Tasks differ in difficulty, and the arms are sampled apart. A success is worth 0.75 on average."""
    pairs = []
    for task in outcomes:
        easiness = chance.uniform(0.1, 0.6)
        chances = easiness, easiness + gain / 0.75
        pairs.append(tuple(task[chance.randint(1, 10) * (chance.random() < each)] for each in chances))
    return pairs


@pytest.mark.parametrize(("tasks", "gain"), [(10, 0), (30, 0), (100, 0), (100, 0.2)])
def test_equal_agents_are_seldom_told_apart_and_a_true_gain_is_found(outcomes, tasks, gain):
    chance = Random(0)
    trials = [trial(chance, outcomes[:tasks], gain) for _ in range(1000)]
    verdicts = [difference(METRICS["auv"], pairs, HORIZON).verdict for pairs in trials]
    called = verdicts.count("better") if gain else 1000 - verdicts.count("inconclusive")
    print(f"{tasks} tasks, a true gain of {gain}: called in {called / 1000:.1%}")
    assert called >= 800 if gain else called <= 60


def test_the_smallest_effect_is_found_about_four_times_in_five(outcomes):
    chance = Random(0)
    effect = smallest_effect(trial(chance, outcomes, 0.15), HORIZON)
    verdicts = [
        difference(METRICS["auv"], trial(chance, outcomes, effect), HORIZON).verdict for _ in range(300)
    ]
    assert 0.7 < verdicts.count("better") / 300 < 0.9


@pytest.mark.parametrize("tasks", [10, 100])
@pytest.mark.parametrize("stuck", [(0.02, 0.02), (0.3, 0.3), (0.02, 0.2), (0.5, 0.1), (0.9, 0)])
def test_the_interval_of_a_loop_ratio_difference_holds_the_truth(tasks, stuck):
    """An episode takes 4 clean turns, or is stuck, and loops for 27 of its 30."""
    chance = Random(0)
    a, b = (27 * p / (30 * p + 4 * (1 - p)) for p in stuck)
    held = 0
    for _ in range(400):
        sample = [tuple((27, 30) if chance.random() < p else (0, 4) for p in stuck) for _ in range(tasks)]
        _, low, high = ratio_difference(sample, 30)
        held += low <= b - a <= high
    print(f"{tasks} tasks, stuck in {stuck}: held in {held / 400:.1%}")
    assert held / 400 >= 0.92


def test_logs_of_an_agent_that_crashes_early_are_a_regression(home, capfd):
    for name, turns, success in (("old", 3, True), ("new", 2, False)):
        rows = [f"{task},{turn},a{turn},o{turn},{success}" for task in range(30) for turn in range(turns)]
        (home / f"{name}.csv").write_text("\n".join(["episode,turn,action,observation,success", *rows]))
        assert main(["analyze", f"{name}.csv", "--out", name, "--no-mlflow", "--n-jobs", "1"]) == 0
    assert main(["compare", "old", "new", "--fail-on-regression"]) == 1
    [metrics] = home.glob("new/runs/*/metrics.json")
    assert json.loads(metrics.read_text())["exhaustion_rate"] is None
