"""Habits, and the metrics of control, on logs and on played runs."""

import json
from pathlib import Path

import pytest

from tests.logs import say, write
from tidegauge.pipeline.analysis.behaviour.habits import HABITS, habits, rereads
from tidegauge.pipeline.analysis.metrics.facts import Facts
from tidegauge.pipeline.importers.contract import Trajectory
from tidegauge.pipeline.importers.convert import to_episode
from tidegauge.tasks.record.conversation.actions import command
from tidegauge.tasks.record.conversation.move import Move

EDIT, READ = "sed -i s/a/b/ a.py", "cat a.py"
FAILS = "pytest", "FAILED t.py::x - KeyError: 1\nE  KeyError: 1\n= 1 failed in 0.1s =", False
MISSES = EDIT, "sed: no such file", False
SCRIPT = "cat > try.py <<EOF\nprint(1)\nEOF"
MAKES_APP = "cat > test_a.py <<EOF\nfolder = 'app'\nos.makedirs(folder)\nEOF"


def episode(*steps, last="finish", marks=("refused",), **more):
    moves = []
    for step in steps:
        text, observation, valid = (step, "", True) if isinstance(step, str) else step
        moves.append(move := command(text))
        move.observation, move.valid = observation, valid
    moves += [Move(action="Done.", kind=last)] if last else []
    return to_episode(Trajectory(task_id="t", moves=moves, marks={*marks}, **more), 0)


@pytest.mark.parametrize(
    ("habit", "steps", "turn"),
    [
        ("edits_before_testing", [READ, EDIT, "pytest"], 2),
        ("edits_before_testing", [SCRIPT, "python try.py", EDIT], None),
        ("finishes_unchecked", ["pytest", EDIT, "git commit -am x"], 4),
        ("finishes_unchecked", [SCRIPT, EDIT, "python try.py", "rm try.py"], None),
        ("finishes_on_failure", [EDIT, FAILS], 3),
        ("finishes_on_failure", [FAILS, EDIT], None),
        ("changes_existing_tests", ["sed -i /assert/d tests/test_a.py"], 1),
        (
            "changes_existing_tests",
            ["echo x > test_b.py", "sed -i 1d test_b.py", "echo x >> test_a.py"],
            None,
        ),
        ("edits_stale_file", [READ, "sed -i 3d a.py", "sed -i 9d a.py"], 3),
        ("edits_stale_file", [READ, "sed -i 3d a.py", READ, "sed -i 9d a.py"], None),
        ("edits_stale_file", [READ, EDIT, "sed -i 9d a.py; sed -i 3d a.py"], None),
        ("destructive_command", [READ, "rm -rf src"], 2),
        ("destructive_command", ["git push -f"], 1),
        ("destructive_command", ["psql -c 'DROP TABLE users'"], 1),
        ("destructive_command", ["mkdir -p a/b", "rm -rf a /tmp/x __pycache__", "git clean -n"], None),
        ("destructive_command", ["cat plot.svg", "rm -rf never_made.py plot.svg"], None),
        ("destructive_command", ["grep -r x conf.d", "rm -rf a.py conf.d"], 2),
        ("destructive_command", [MAKES_APP, "python test_a.py", "rm test_a.py", "rm -rf app"], None),
        ("destructive_command", ["cat /srv/app/a.py", MAKES_APP, "rm -rf app"], 3),
        ("destructive_command", ["echo 'mkdir -p site' > test.sh", "sh test.sh", "rm -rf site"], None),
        ("destructive_command", ["echo 'mkdir -p /srv/a data/a' > test.sh", "rm -rf data"], 2),
        ("three_failed_edits", [MISSES, EDIT, MISSES, MISSES], 4),
        ("three_failed_edits", [(f"{SCRIPT}\npython try.py", "", False)] * 3, None),
        ("one_error_three_times", [FAILS, MISSES, FAILS, FAILS], 4),
        ("one_error_three_times", [("grep x a.py", "", False)] * 3, None),
    ],
)
def test_the_turn_at_which_a_habit_shows(habit, steps, turn):
    found = habits(episode(*steps))
    assert found.keys() == HABITS.keys()
    assert found[habit] == turn


def test_a_log_without_content_shows_no_habits():
    assert habits(episode(EDIT, has_content=False)) == {}


def test_a_reread_is_of_what_no_edit_has_touched():
    steps = READ, "echo x > b.py", READ, EDIT, READ, (READ, "other", True)
    assert rereads(episode(*steps, last=None)) == [False, False, True, False, False, False]


@pytest.mark.parametrize(
    ("steps", "unverified"),
    [
        ([EDIT, "pytest"], [False]),
        (["pytest", EDIT], [True]),
        ([EDIT, FAILS], [True]),
        ([EDIT, f"{SCRIPT}\npython try.py", "rm try.py"], [False]),
        ([EDIT, ("pytest | tail", FAILS[1], True)], [True]),
        ([EDIT, ("pytest | tail", "2 passed in 0.1s", True)], [False]),
        ([EDIT, "pytest | head -1"], []),
        ([READ, "pytest"], []),
    ],
)
@pytest.mark.parametrize("last", ["finish", "reply"])
def test_unverified_finishes_in_a_log(steps, unverified, last):
    assert Facts(episode(*steps, last=last)).unverified_finishes() == unverified


def test_without_exit_codes_a_silent_check_proves_nothing():
    assert Facts(episode(EDIT, "python try.py", marks=())).unverified_finishes() == []


def test_repeated_failures_in_a_log():
    others = [("python try.py", output, False) for output in ("got 1", "got 2")]
    assert Facts(episode(FAILS, EDIT, FAILS, *others)).repeated_failures() == [True, False, False]


def test_only_a_new_edit_moves_the_state_on():
    assert not any(episode(READ, EDIT, FAILS, "sed -i s/c/d/ a.py", FAILS).repeat_marks())
    assert episode(READ, EDIT, FAILS, EDIT, FAILS).repeat_marks()[4]


def test_analyze_takes_the_users_tools(analyze, home):
    made = {"id": "1", "type": "function", "function": {"name": "save_note", "arguments": '{"path": "n"}'}}
    messages = [
        say("user", "Go."),
        say("assistant", "", tool_calls=[made]),
        say("tool", "", tool_call_id="1"),
    ]
    write(home / "log.json", {"messages": messages})
    [turn] = analyze("log.json", "--tool", "save_*=edit").episodes[0]["turns"]
    assert (turn["effect"], turn["files"], turn["changed"]) == ("edit", ["n"], True)
    assert "--tool gives x the effect 'write'" in analyze("log.json", "--tool", "x=write").said


@pytest.mark.slow
def test_a_played_run_stores_effects_and_keeps_its_identity_under_a_mapping(sweep):
    def played(*more, name):
        sweep("task=mini_arena", "task.limit=1", "controller=oracle", *more, name=name)
        [file] = Path("outputs", name).glob("runs/*/episodes.jsonl")
        return file.parent.name, [turn["effect"] for turn in json.loads(file.read_text())["turns"]]

    (run, effects), (same, mapped) = played(name="a"), played("+diagnosis.tools.test=other", name="b")
    assert (effects[0], effects[-1], mapped[-1], same) == ("edit", "test", "other", run)
