"""Each action's effect and files, in the spellings that readers and the gateway give."""

import random

import pytest

from tidegauge.pipeline.importers.contract import Trajectory
from tidegauge.pipeline.importers.convert import to_episode
from tidegauge.tasks.record.conversation.actions import call, command, phrase
from tidegauge.tasks.record.effects import annotate
from tidegauge.tasks.record.episode import Episode, Turn

PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-x\n+y\n*** Add File: b.py\n+z\n*** End Patch"
REWRITE = "p = 'a.py'\ns = open(p).read()\nopen(p, 'w').write(s.replace('x', 'y'))"


def turns_of(*moves, tools=None):
    return to_episode(Trajectory(task_id="t", moves=[*moves], marks={"refused"}), 0, tools=tools or {}).turns


COMMANDS = [
    ("cat a.py | head -n 5", "read", ["a.py"]),
    ("cd src && sed -n '1,5p' ../a.py", "read", ["a.py"]),
    ("cat a.py | grep x", "search", ["a.py"]),
    ("git log | grep fix", "read", []),
    ("grep -A 3 'rm -rf > x' a.py", "search", ["a.py"]),
    ("echo 'pytest > a.py'", "other", []),
    ("ps aux | grep x", "other", []),
    ("cd /app; sudo -u me sed -i -e s/a/b/ -e s/c/d/ a.py", "edit", ["/app/a.py"]),
    ("cat <<'EOF' > a.py\nrm -rf b\npytest\nEOF", "edit", ["a.py"]),
    ("cat > a.py <<EOF\nx\nEOF\ncat >> b.py <<-EOF\n\ty\n\tEOF\npytest", "edit", ["a.py", "b.py"]),
    ("cat > a.py <<EOF\nnever closed", "edit", ["a.py"]),
    ("echo x | sudo tee -a /etc/hosts > /dev/null", "edit", ["/etc/hosts"]),
    ("cp /tmp/a.c .", "edit", ["a.c"]),
    ("python make.py > table.csv", "edit", ["table.csv"]),
    ("python serve.py > server.log 2>&1 &", "run", []),
    ("timeout -s KILL 60 env A=1 uv run --with x python -m pytest -q 2>&1 | tail", "test", []),
    ("bash -lc 'cd web && npx jest'", "test", []),
    ("./tests/runtests.py admin", "test", []),
    ("mise run test:ci", "test", []),
    ("go build ./test/...", "run", []),
    ("pip install pytest", "run", []),
    ("python latest.py", "run", []),
    ("find . -name '*.py' -exec sed -i s/a/b/ {} +", "edit", []),
    ("find . -name '*.pyc' | xargs -n 1 rm", "edit", []),
    ("for f in a b; do echo $(wc -l $f); done", "read", []),
    (f"python - <<'EOF'\n{REWRITE}\nEOF", "edit", ["a.py"]),
    ("python -c \"from pathlib import Path; Path('a.txt').write_text('x')\"", "edit", ["a.txt"]),
    ("python -c \"print(open('a').read(), 1 << 2)\"", "run", []),
    ("git -C x checkout -- a.py", "edit", ["a.py"]),
    ("git checkout -b fix && git commit -am x", "run", []),
    ("git stash list", "read", []),
    ("black --check a.py", "run", []),
    ("gofmt -w a.go", "edit", ["a.go"]),
    (f"apply_patch <<'EOF'\n{PATCH}\nEOF", "edit", ["a.py", "b.py"]),
    ("str_replace_editor view /a.py --view_range 1 9", "read", ["/a.py"]),
    ("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A", "finish", []),
]
CALLS = [
    ("Read", {"file_path": "/a.py"}, "read", ["/a.py"]),
    ("Bash", {"command": "go test ./..."}, "test", []),
    ("shell", {"command": ["bash", "-lc", "cat a.py"], "workdir": "/w"}, "read", ["/w/a.py"]),
    ("shell", {"command": ["apply_patch", PATCH]}, "edit", ["a.py", "b.py"]),
    ("exec_command", {"cmd": "rg x"}, "search", []),
    ("apply_patch", PATCH, "edit", ["a.py", "b.py"]),
    ("write_stdin", {"chars": "q"}, "run", []),
    ("edit", {"filePath": "a.py", "oldString": "x", "newString": "y"}, "edit", ["a.py"]),
    ("run_shell_command", {"command": "ls"}, "search", []),
    ("replace", {"file_path": "a.py"}, "edit", ["a.py"]),
    ("file_editor", {"command": "view", "path": "a.py"}, "read", ["a.py"]),
    ("run_ipython", {"code": REWRITE}, "edit", ["a.py"]),
    ("bash_command", {"keystrokes": "cd x\npytest\n"}, "test", []),
    ("bash_command", {"keystrokes": "C-c"}, "run", []),
    ("submit", {"answer": "4"}, "finish", []),
    ("think", {"thought": "rm -rf"}, "think", []),
    ("book_flight", {"path": "a"}, "other", []),
]


@pytest.mark.parametrize(("text", "effect", "files"), COMMANDS)
def test_a_shell_command(text, effect, files):
    turn = turns_of(command("ls"), command(text))[1]
    assert (turn.effect, turn.files) == (effect, files)


@pytest.mark.parametrize(("name", "arguments", "effect", "files"), CALLS)
def test_a_tool_call(name, arguments, effect, files):
    [turn] = turns_of(call(name, arguments))
    assert (turn.effect, turn.files) == (effect, files)


def test_moves_in_a_game_have_no_effect():
    moves = (
        "go to desk 1",
        "open fridge",
        "find apple",
        "make tea",
        "search[red -shoes]",
        "stack(a, b)",
        "replace(a, b)",
        "pyautogui.write('x')",
        "finish",
    )
    assert {turn.effect for turn in turns_of(*map(phrase, moves))} == {None}


def test_swe_agent_edits_the_file_that_is_open():
    turns = turns_of(*map(command, ["open a.py 10", "edit 3:4\nif x > 'y:\nend_of_edit", "submit"]))
    assert [(turn.effect, turn.files) for turn in turns] == [
        ("read", ["a.py"]),
        ("edit", ["a.py"]),
        ("finish", []),
    ]


def test_a_script_of_the_agents_is_an_edit_only_if_it_changes_older_files():
    fix, probe = f"cat > fix.py <<EOF\n{REWRITE}\nEOF", "cat > try.py <<EOF\nopen('x.csv', 'w')\nEOF"
    turns = turns_of(*map(command, [fix, probe, "python fix.py", "python try.py"]))
    assert [(turn.effect, turn.files) for turn in turns[2:]] == [("edit", ["a.py"]), ("run", [])]


def test_the_users_tools_go_before_ours_and_change_a_stored_episode():
    moves = call("save_note", {"path": "n.md"}), call("box", {"command": "pytest"}), call("search", {})
    episode = to_episode(Trajectory(task_id="t", moves=[*moves]), 0)
    annotate(episode, {"save_*": "edit", "box": "run", "search": "other"})
    assert [(each.effect, each.files) for each in episode.turns] == [
        ("edit", ["n.md"]),
        ("test", []),
        ("other", []),
    ]


def test_an_annotated_episode_is_left_alone():
    turn = Turn(state="", action="ls", observation="", valid=True, progress=None, effect="read")
    annotate(Episode(task_id="t", ending="unknown", success=None, turns=[turn]))
    assert turn.effect == "read"


def test_any_text_gets_an_effect():
    pieces = [word for text, *_ in COMMANDS for word in text.split(" ")] + [*"\n\"'`(){}<>|&;\0é", "$(", "''"]
    draw = random.Random(0)
    texts = [" ".join(draw.choices(pieces, k=draw.randint(1, 12))) for _ in range(2000)]
    texts += ["$(" * 3000, "sudo " * 3000, "a | " * 3000, "cat <<A\n" * 3000, "find -exec " * 2000]
    assert all(turn.effect for turn in turns_of(command("ls"), *map(command, texts)))
