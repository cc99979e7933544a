import csv
import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.logs import PUBLIC, needs_public_logs, traj, write
from tidegauge.pipeline.analysis.metrics.table import score
from tidegauge.pipeline.importers import logfile
from tidegauge.pipeline.importers.contract import Trajectory
from tidegauge.pipeline.importers.convert import to_episode
from tidegauge.tasks.record.conversation.cleaning import cleaned
from tidegauge.tasks.record.conversation.move import Move

EXPECTED = json.loads((PUBLIC / "expected.json").read_text())["entries"] if PUBLIC.exists() else {}


def counts(episodes, name=""):
    verdicts = [episode["success"] for episode in episodes if episode["success"] is not None]
    # The known counts leave out rejected replies, except in ATIF.
    turns = [turn for each in episodes for turn in each["turns"]]
    actions = sum(name.startswith("atif") or not turn.get("unreadable") for turn in turns)
    return len(episodes), actions, sum(verdicts) if verdicts else None


def known_actions(entry):
    """ATIF's known counts leave out a closing reply, which is a turn here as it is live."""
    return max(entry["actions"], entry["agent_turns"]) if entry["format"] == "atif" else entry["actions"]


READABLE = [name for name in EXPECTED if "ADaPT" not in name]


@needs_public_logs
@pytest.mark.parametrize("name", READABLE)
def test_a_real_log_gives_its_counts(analyze, name):
    result, entry = analyze(PUBLIC / name), EXPECTED[name]
    assert result.status == 0
    assert counts(result.episodes, name) == (entry["episodes"], known_actions(entry), entry["successes"])


@needs_public_logs
@pytest.mark.parametrize(
    "folder",
    sorted({"/".join(Path(name).parts[:depth]) for name in READABLE for depth in (1, 2)} - {*READABLE}),
)
def test_a_real_folder_gives_the_sum_of_its_logs(analyze, folder):
    entries = [entry for name, entry in EXPECTED.items() if name.startswith(f"{folder}/")]
    known = [entry["successes"] for entry in entries if entry["successes"] is not None]
    result = analyze(PUBLIC / folder)
    assert result.status == 0
    logged = [each for each in result.episodes if "turns" not in each["log"].get("lacks", ())]
    assert counts(logged, folder) == (
        sum(entry["episodes"] for entry in entries),
        sum(map(known_actions, entries)),
        sum(known) if known else None,
    )


@pytest.mark.parametrize("path", ["run", "run/trajs", "run/trajs/a.traj"])
@pytest.mark.parametrize(
    ("place", "content", "verdict"),
    [
        ("logs/a/report.json", {"a": {"resolved": True}}, True),
        ("logs/run_evaluation/r/model/a/report.json", {"a": {"resolved": False}}, False),
        ("run_evaluation/a/report.json", {"resolved": True, "patch_successfully_applied": False}, True),
        ("model.r.json", {"resolved_ids": ["b"], "unresolved_ids": ["a"]}, False),
        ("model.r.json", {"resolved_ids": [], "unresolved_ids": [], "empty_patch_ids": ["a"]}, False),
        ("model.r.json", {"resolved_ids": [], "unresolved_ids": [], "incomplete_ids": ["a"]}, None),
        ("results/results.json", {"resolved": ["b"], "no_generation": [], "no_logs": []}, False),
        ("report.json", {"resolved": 1, "ids_resolved": ["a"], "ids_unresolved": []}, True),
        ("summary.json", {"resolved": 1, "instances": [{"instance_id": "a", "resolved": True}]}, True),
        ("preds.json", {"a": {"model_patch": "diff"}}, None),
    ],
)
def test_verdicts_are_found_in_every_shape(analyze, path, place, content, verdict):
    traj("run/trajs/a.traj")
    write(f"run/{place}", content)
    assert analyze(path).verdicts["a"] == verdict


@pytest.mark.parametrize("path", ["all/one", "all/one/a.traj"])
@pytest.mark.parametrize("place", ["two/report.json", "two/logs/a/report.json", "two.run.json"])
def test_a_verdict_is_not_borrowed_from_a_sibling_run(analyze, path, place):
    traj("all/one/a.traj"), traj("all/two/a.traj")
    write(f"all/{place}", {"a": {"resolved": True}})
    assert analyze(path).verdicts == {"a": None}


def test_pooled_runs_keep_their_own_verdicts_and_are_pointed_out(analyze):
    traj("all/one/a.traj"), traj("all/two/a.traj")
    write("all/two/report.json", {"a": {"resolved": True}})
    result = analyze("all")
    assert [(each["repeat"], each["success"]) for each in result.episodes] == [(0, None), (1, True)]
    assert "counted as repeats" in result.said


def test_the_nearest_verdict_wins_and_equals_that_disagree_give_none(analyze):
    traj("run/a/a.traj"), traj("run/b/b.traj")
    write("run/a/report.json", {"resolved": True})
    write("run/x.json", {"resolved_ids": ["b"], "unresolved_ids": []})
    write("run/y.json", {"resolved_ids": [], "unresolved_ids": ["a", "b"]})
    result = analyze("run/a/a.traj", "run/b/b.traj")
    assert result.verdicts == {"a": True, "b": None}
    assert "disagree on a" in result.said and "disagree on b" in result.said


@pytest.mark.parametrize(
    "content",
    [
        {"007": True, "NA": False},
        {"domain": {"007": 1.0, "NA": 0.5}},
        {"resolved": ["007"]},
        b'{"task_id": "007", "success": true}\n\n{"task_id": "NA", "success": 0}\n',
        b"task_id,success\n007,1\nNA,0\n",
        b'taskId,isResolved,note\n007,1,"Never closed\nNA,0,"Hm" it said\n',
        b"\xef\xbb\xbfMy run;\r\n\r\n Success ;Task ID\r\nTRUE;007\r\n;\r\nno;NA\r\n",
    ],
)
def test_given_verdicts(analyze, content):
    traj("run/007.traj"), traj("run/NA.traj")
    assert analyze("run", "--verdicts", write("v", content)).verdicts == {"007": True, "NA": False}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"task_id,success\na,submitted\n", "line 2 has the verdict 'submitted'"),
        (b"task_id,success\na,1\na,0\n", "line 3 contradicts"),
        (b"a,1\n", "task_id and success"),
        (b'{"a": tr', "not valid JSON"),
    ],
)
def test_unclear_verdicts_are_refused(analyze, content, cause):
    result = analyze(traj("run/a.traj"), "--verdicts", write("v", content))
    assert result.status == 2 and cause in result.said


@pytest.mark.parametrize(
    ("success", "stop", "ending"),
    [
        (True, "error", "solved"),
        (True, "max_cost", "solved"),
        (False, "finished", "finished"),
        (False, "max_turns", "max_turns"),
        (False, "error", "failed"),
        (False, None, "failed"),
        (None, "finished", "unknown"),
        (None, "gave_up", "unknown"),
        (None, "max_cost", "max_cost"),
        (None, "error", "error"),
    ],
)
def test_endings(success, stop, ending):
    episode = to_episode(Trajectory(task_id="a", success=success, stop=stop), 0)
    assert (episode.ending, score(episode).success) == (ending, success)


def test_without_verdicts_the_loops_still_show(analyze):
    result = analyze(traj("run/a.traj", "ls", "ls", "ls", "ls", "submit"))
    [row] = result.rows
    assert (result.status, row["success_rate"], row["auv"], row["loop_ratio"]) == (0, "", "", "0.4")
    assert "Horizon: 5 turns" in result.said and "0.400" in result.said and "no verdicts" in result.said


def test_each_task_set_has_a_horizon_of_its_own(analyze):
    for run, task, turns in [("shop", "buy", 2), ("shop2", "buy", 4), ("code", "mend", 9)]:
        traj(f"{run}/{task}.traj", *(f"ls {n}" for n in range(turns)))
        write(f"{run}/results.json", {"resolved": [task]})
    alone, beside = analyze("shop", "shop2"), analyze("shop", "shop2", "code", out="all")
    assert [row["max_turns"] for row in beside.rows] == ["4", "4", "9"]
    assert [row["auv"] for row in beside.rows[:2]] == [row["auv"] for row in alone.rows]
    assert "Horizon: 4, 9 turns" in beside.said


def test_a_few_logs_among_many_verdicts_are_named_as_the_basis_and_give_no_advice(analyze):
    for number in range(8):
        traj(f"run/t{number}.traj", *["ls"] * 30, "submit")
    write("run/results.json", {f"t{number}": {"resolved": number > 50} for number in range(100)})
    said = " ".join(analyze("run").said.split())
    assert "%, in the 8 of 100 episodes with turns." in said and "Diagnosis" not in said
    assert "Undecided: what holds it back" in said
    assert len(Path("out/caps.csv").read_text().splitlines()) <= 1


def test_auv_with_and_without_loops_is_printed(analyze):
    for n in range(5):
        traj(f"run/a{n}.traj", "ls", "ls", "ls", "submit"), traj(f"run/b{n}.traj")
    verdicts = {f"{kind}{n}": kind == "b" for kind in "ab" for n in range(5)}
    result = analyze("run", "--verdicts", write("v.json", verdicts), "--horizon", 10)
    assert re.search(r"AUV is 0.000\s\[.*\] with loops, and 0.850\s\[.*\] without", result.said)
    assert result.rows[0]["premature_finish_rate"] == "0.5"


def looped(*actions):
    thought = {"kind": "think", "observation": "OK."}
    moves = [Move(action=each, **(thought if "think" in each else {"observation": each})) for each in actions]
    scored = score(to_episode(Trajectory(task_id="a", moves=moves), 0))
    return scored.loop_turns, scored.values["repeat_ratio"][0]


def test_thoughts_neither_fake_nor_hide_a_loop():
    assert looped("think 1", "think 2", "think 3", "think 4") == (0, 0)
    assert looped("a", "think 1", "next", "b", "think 2", "next") == (0, 0)
    assert looped("a", "think", "a", "think", "a") == (2, 2)
    assert looped("a", "think 1", "a", "think 2", "a")[1] == 1


def test_what_differs_between_identical_outcomes_is_cleaned():
    def outcome(n):
        return (
            f"2025-01-0{n} 10:00:0{n} at 9:00:1{n} took {n}.5s, {n}0 ms, pid {n}23 <A at 0x7f00aa0{n}> "
            f"/tmp/tmpabcde{n} /pytest-{n} call_{'a' * 23}{n} root@0123456789a{n}:/# "
            f"{n}2345678-1234-1234-1234-123456789abc"
        )

    assert cleaned(outcome(1)) == cleaned(outcome(2))
    assert cleaned(kept := "3 failed in v1.5s, line 12: rapid 7") == kept


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text(st.characters(), max_size=3), min_size=1, max_size=6))
def test_the_first_state_never_returns_and_any_text_can_be_stored(texts):
    moves = [Move(action=text, observation=text) for text in texts]
    turns = to_episode(Trajectory(task_id="a", opening=texts[0], moves=moves), 0).turns
    assert turns[0].state not in [turn.state for turn in turns[1:]]
    assert all(turn.action.encode().decode() == turn.action for turn in turns)


def test_lone_surrogates_and_gzip_are_read(analyze):
    plain = traj("a.traj", "echo \ud83d", "submit").read_bytes()
    result = analyze(write("run/a.traj.gz", gzip.compress(plain)).parent)
    assert (result.status, result.episodes[0]["task_id"]) == (0, "a")
    assert result.episodes[0]["turns"][0]["action"] == "echo \\ud83d"


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("b.traj", lambda whole: whole[:90], "cut off"),
        ("b.json", lambda whole: whole[:90], "cut off"),
        ("b.traj", lambda _: b"", "empty"),
        ("b.traj.gz", lambda whole: gzip.compress(whole)[:-20], "gzip"),
        ("b.traj", lambda _: b'{"trajectory": ' + b"[" * 100_000, "nested"),
        ("b.traj.gz", lambda whole: gzip.compress(whole + b"\n" * 300_000), "limit"),
    ],
)
def test_a_broken_log_is_named_and_the_rest_are_scored(analyze, monkeypatch, name, damage, cause):
    monkeypatch.setattr(logfile, "MOST_BYTES", 200_000)
    write(f"run/{name}", damage(traj("run/a.traj").read_bytes()))
    write("run/notes.md", b"# Notes"), write("run/settings.json", {"seed": 1})
    result = analyze("run")
    assert (result.status, list(result.verdicts)) == (3, ["a"])
    assert any(name in line and cause in line for line in result.said.splitlines())
    assert "passed over 2 other files" in result.said


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nowhere"], "does not exist"),
        (["run", "notes"], "holds no log"),
        (["run", "--format", "swe"], "swe_agent"),
        (["run", "--format", "Tau-Bench"], "holds no tau_bench log"),
        (["run", "--horizon", "0"], "--horizon"),
        (["run", "--map", "action"], "ours=theirs"),
    ],
)
def test_mistakes_say_what_to_try(analyze, arguments, cause):
    traj("run/a.traj"), write("notes/a.md", b"# Notes")
    result = analyze(*arguments)
    assert (result.status, result.rows) == (2, []) and cause in result.said


def test_links_are_not_followed(analyze):
    traj("run/a.traj"), traj("elsewhere/b.traj")
    Path("run/b.traj").symlink_to("../elsewhere/b.traj")
    Path("run/more").symlink_to("../elsewhere")
    Path("run/report.json").symlink_to(write("elsewhere/report.json", {"a": {"resolved": True}}).absolute())
    assert analyze("run").verdicts == {"a": None}


def test_runs_are_labelled_by_what_differs_and_share_a_horizon(analyze):
    traj("x/small/trajs/a.traj"), traj("x/large/trajs/a.traj", "a", "b", "c")
    result = analyze("x/small/trajs", "x/large/trajs")
    assert [row["max_turns"] for row in result.rows] == ["3", "3"]
    assert {"small", "large"} <= {line.split()[0] for line in result.said.splitlines() if line.strip()}


def test_analysing_again_replaces_the_run_and_does_not_read_it(analyze):
    traj("run/a.traj"), traj("run/b.traj")
    analyze("run", out="run/out")
    Path("run/b.traj").unlink()
    [folder] = Path("run/out/runs").iterdir()
    write(f"{folder}/notes/mine.md", b"text")
    result = analyze("run", out="run/out")
    assert (result.status, len(result.rows), len(result.episodes)) == (0, 1, 1)
    assert (folder / "notes/mine.md").is_file()
    assert analyze("run/out", out="run/out").status == 2


def test_a_folder_of_other_things_is_left_alone(analyze):
    write("mine/thesis.txt", b"text")
    assert analyze(traj("run/a.traj"), out="mine").status == 2
    assert [path.name for path in Path("mine").iterdir()] == ["thesis.txt"]


def test_our_own_sweep_reads_back_run_by_run(analyze, sweep):
    sweep("-m", "controller=random,oracle", "task.limit=3")
    played = Path("outputs/s/results.csv").read_text()
    rows = list(csv.DictReader(played.splitlines()))
    result = analyze("outputs/s", "--horizon", rows[0]["max_turns"])
    names = ("episodes", "turns", "auv", "loop_ratio")
    assert sorted([row[n] for n in names] for row in result.rows) == sorted(
        [row[n] for n in names] for row in rows
    )
    assert len(analyze(next(Path("outputs/s").glob("runs/*/episodes.jsonl")), out="one").episodes) == 3
    assert analyze("outputs", out="pooled").status == 2
    assert analyze(traj("run/a.traj"), out="outputs/s").status == 2
    assert Path("outputs/s/results.csv").read_text() == played


def test_workers_give_the_same_episodes_and_results(analyze, monkeypatch):
    for number in range(6):
        traj(f"run/{number}.traj", *["ls"] * number, "submit")
    alone = analyze("run", "--n-jobs", 1)
    monkeypatch.setattr("tidegauge.pipeline.commands.analyze.BYTES_WORTH_A_WORKER", 0)
    together = analyze("run", out="again")
    assert (together.episodes, together.rows) == (alone.episodes, alone.rows)


@pytest.mark.slow
def test_a_worker_that_is_killed_gets_a_plain_message(analyze, monkeypatch):
    write("killed.py", "import os\ndef read(path): os.kill(os.getpid(), 9)")
    monkeypatch.setattr("tidegauge.pipeline.commands.analyze.BYTES_WORTH_A_WORKER", 0)
    write("run/a.mine", "x")
    write("run/b.mine", "x")
    result = analyze("run", "--format", "killed:read")
    assert result.status == 4 and "A worker died" in result.said and "Traceback" not in result.said


INTERRUPTING = """
import os, signal, time

IMPORTED_IN = os.getpid()


def read(path):
    assert os.getpid() == IMPORTED_IN, "a fork shares the files that its parent opened"
    if path.stem == "0":
        os.kill(os.getppid(), signal.SIGINT)
    time.sleep(60)
"""


@pytest.mark.slow
def test_ctrl_c_ends_the_workers_which_import_a_users_reader_anew(home):
    write("own_logs.py", INTERRUPTING)
    for number in range(20):
        write(f"run/{number}.mine", "x" * 600_000)
    script = "from tidegauge.pipeline.cli import main; raise SystemExit(main())"
    arguments = "analyze", "run", "--format", "own_logs:read", "--out", "out", "--no-mlflow"
    ended = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, timeout=50)
    assert (ended.returncode, ended.stderr.splitlines()[1:]) == (3, [b"Interrupted."])


@pytest.mark.slow
def test_ctrl_c_is_heard_while_the_workers_are_forked(home):
    for number in range(2):
        write(f"run/{number}.mine", "x" * 6_000_000)
    script = (
        "import os, signal; from tidegauge.pipeline.cli import main\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))\n"
        "raise SystemExit(main())"
    )
    command = [sys.executable, "-c", script, "analyze", "run", "--out", "out", "--no-mlflow"]
    ended = subprocess.run(command, capture_output=True, timeout=50)
    assert (ended.returncode, ended.stderr.splitlines()[1:]) == (3, [b"Interrupted."])


@pytest.mark.slow
def test_mlflow_holds_one_run_for_a_path(analyze, home):
    from mlflow import MlflowClient

    traj("run/a.traj")
    analyze("run", mlflow=True)
    analyze("run", "--verdicts", write("v.json", {"a": True}), mlflow=True)
    client = MlflowClient(f"sqlite:///{home / 'mlflow.db'}")
    [run] = client.search_runs([client.get_experiment_by_name("tidegauge").experiment_id])
    assert (run.info.run_name, run.data.metrics["success_rate"]) == ("run", 1)


def test_scoring_logs_does_not_wait_for_hydra_to_load(tmp_path):
    (table := tmp_path / "steps.csv").write_text("episode,turn,action,observation,success\na,1,go,won,true\n")
    script = "import sys; from tidegauge.pipeline.cli import main; print(main(), 'hydra' in sys.modules)"
    command = [sys.executable, "-c", script, "analyze", table, "--out", tmp_path / "out", "--no-mlflow"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.splitlines()[-1] == "0 False"
