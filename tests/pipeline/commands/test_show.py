import subprocess
import sys

import pytest

from tests.pipeline.analysis.metrics.episodes import turn
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.views.terminal.episode import Detail, episode_lines
from tidegauge.tasks.record.episode import Episode, Note, TestResult


@pytest.fixture
def show(capfd):
    def run(*arguments):
        status = main(["show", *map(str, arguments)])
        return status, "".join(capfd.readouterr())

    return run


@pytest.fixture
def looping(sweep, serve):
    server = serve(lambda _: "向上 [red]x[/oops] \x1b[2J\nTurn 99\n<action>up</action>")
    launched = sweep(*server.settings, "task.limit=2", "repeats=2", "max_turns=5")
    return launched.folder / "runs" / launched.row["run"], launched.episodes()[0]["task_id"]


def test_a_sweep_lists_its_runs_and_a_run_the_episodes_that_pass_the_filters(sweep, show):
    launched = sweep("-m", "controller=oracle,random", "task.limit=8")
    row = launched.rows[1]
    run, episodes = launched.folder / "runs" / row["run"], launched.episodes(row)
    solved = [episode["task_id"] for episode in episodes if episode["success"]]
    assert show(launched.folder)[1].splitlines()[2].split()[2:] == ["8", str(len(solved)), "0", str(run)]
    assert [line.split()[0] for line in show(run, "--ending=SOLVED")[1].splitlines()[1:-1]] == solved
    assert f"{8 - len(solved)} of 8 episodes" in show(run, "--failed")[1]
    assert show(run.with_name(launched.rows[0]["run"]), "--loops") == (0, "0 of 8 episodes.\n")
    assert "has 2 runs" in show(launched.folder, episodes[0]["task_id"])[1]


def test_an_episode_marks_its_loops_and_shows_replies_as_text(looping, show):
    run, task = looping
    status, out = show(run, task)
    headings = [line for line in out.splitlines() if line.startswith("Turn")]
    assert (status, len(headings), "LOOP" in headings[0], "LOOP" in headings[-1]) == (0, 5, False, True)
    assert "向上 [red]x[/oops] \\x1b[2J" in out
    assert ("\x1b" in out, "system:" in out, "--repeat shows the others: 1" in out) == (False, False, True)
    assert show(run, task, "--repeat=1", "--prompts")[1].count("system:") == 5
    for arguments, cause in [
        ([run, f"{task}x"], "Did you mean"),
        ([run, task, "--repeat=2"], "[0, 1]"),
        ([run, "--ending=won"], "max_turns"),
        ([run, "--prompts"], "TASK_ID"),
        (["nowhere"], "neither"),
    ]:
        status, out = show(*arguments)
        assert (status, cause in out) == (2, True), out


def test_a_closed_pipe_ends_it_quietly(looping):
    command = [sys.executable, "-m", "tidegauge", "show", *map(str, looping)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_notes_diffs_tests_and_errors_are_printed():
    tests = [TestResult("test_sum", "failed", "1 != 2")]
    patch = turn(action="pa…", whole_action="patch", diff="-a\n+b", tests=tests, notes=[Note("boss", "look")])
    episode = Episode(task_id="t", ending="error", success=None, error="it broke", turns=[patch])
    words = " ".join(" ".join(line.plain for line in episode_lines(episode, Detail())).split())
    assert "note boss: look did patch diff -a +b test failed: test_sum 1 != 2" in words
    assert words.endswith("Ending: error (unscored) error it broke")
