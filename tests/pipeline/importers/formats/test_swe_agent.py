import pytest

from tests.logs import PUBLIC, needs_public_logs, say, write


def step(action, observation="", seconds=0.1, **more):
    return {"action": action, "observation": observation, "execution_time": seconds, "state": {}, **more}


@pytest.fixture
def episode(analyze):
    def read(steps, **info):
        history = [say("system", "Be brief."), say("user", "Fix it.")]
        (found,) = analyze(write("a.traj", {"trajectory": steps, "history": history, "info": info})).episodes
        return found

    return read


def test_the_tools_own_refusals_are_failures(episode):
    refused = [
        step("edit 1:2\nx\nend_of_edit", "Your proposed edit has introduced new syntax error(s)."),
        step("edit a b", "\nYour edit was not applied (file not modified): Text 'a' not found"),
        step("str_replace_editor str_replace a.py", "No replacement was performed, old_str `a` did not"),
        step("open b.py", "File b.py not found"),
        step("sleep 99", "The command 'sleep 99' was cancelled because it took more than 30 seconds."),
        step("pyton a.py", "/bin/bash: line 3: pyton: command not found"),
    ]
    fine = [step("cat log", "Error: old"), step("search_file x", "No matches found"), step("rm a")]
    found = episode(refused + fine, submission="diff")
    assert [turn["valid"] for turn in found["turns"]] == [False] * 6 + [True] * 3
    assert (found["log"]["patch"], found["log"]["system_prompt"]) == ("diff", "Be brief.")
    assert "unreadable" in found["log"]["lacks"]


def test_rejected_replies_are_turns_and_the_agents_own_failure(episode):
    rejected = step("", seconds=0.0, response="No block.", query=[say("user", "Not supported.")])
    closing = step("", seconds=0.0, response="Exit due to repeated format errors", query=[{}])
    found = episode([step("vim a", seconds=0.0), rejected, rejected, closing], exit_status="exit_format")
    turns = [(turn["action"], turn["valid"], turn.get("unreadable", False)) for turn in found["turns"]]
    assert turns == [("vim a", False, False), ("No block.", False, True), ("No block.", False, True)]
    assert found["turns"][0]["observation"] == "Not supported."
    assert (found["error"], found["log"]["exit_status"]) == (None, "exit_format")
    assert "unreadable" not in found["log"]["lacks"]


def test_before_1_0_only_the_last_rejected_reply_is_kept(episode):
    found = episode(
        [step("exit_format", "Exited", response="No block.")], exit_status="submitted (exit_format)"
    )
    assert [(turn["action"], turn["unreadable"]) for turn in found["turns"]] == [("No block.", True)]


def test_a_viewed_image_is_a_screenshot(episode):
    found = episode([step("view_image a.png", "![a.png](data:image/png;base64,QUJD)")])
    assert found["images"] == ["data:image/png;base64,QUJD"]
    assert "QUJD" not in found["turns"][0]["observation"]


@needs_public_logs
def test_public_runs_have_their_rejected_edits_and_a_crash(analyze):
    episodes = analyze(PUBLIC / "swe_agent").episodes
    failed = [turn["kind"] for episode in episodes for turn in episode["turns"] if not turn["valid"]]
    assert (len(failed), failed.count("python")) == (6, 1)
