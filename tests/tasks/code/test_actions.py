import difflib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge.tasks.code.actions import Finish, GiveUp, Patch, Read, Test, parse, spelled
from tidegauge.tasks.code.patching import edits
from tidegauge.tasks.code.workspace import Refusal, Workspace
from tidegauge.tasks.contract import UnreadableAction

READ = '{"type": "read", "path": "a.py"}'


@pytest.mark.parametrize(
    ("text", "action"),
    [
        (READ, Read("a.py")),
        (f"Let me look.\n```json\n{READ}\n```", Read("a.py")),
        (f'<ACTION>{READ}</ACTION> and later perhaps {{"type": "test"}}', Read("a.py")),
        (f'Not {{"type": "test"}}, since d = {{"a": b}}. So: {READ} gives {{"x": 1}}', Read("a.py")),
        ('{"path": "a.py", "type": "READ", "content": null, "why": "to see"}', Read("a.py")),
        ('{"type": "patch", "path": "a.py", "content": "x\ny"}', Patch("a.py", "x\ny")),
        (
            '{"type": "patch", "path": "a", "content": "<action>test</action>"}',
            Patch("a", "<action>test</action>"),
        ),
        ('{"type": "patch", "path": "a", "old": "x", "new": "y"}', Patch("a", search="x", replace="y")),
        ("<action>test</action>", Test()),
        ("<action>finish</action>", Finish()),
        ("<action>give_up: no data</action>", GiveUp("no data")),
    ],
)
def test_an_action_is_found_bare_fenced_or_tagged(text, action):
    assert parse(text) == action


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("I will fix it.", "Write one JSON object"),
        ("Give up? Never.", "Write one JSON object"),
        (f'{READ} was an example. {{"type": "patch", "path": "a.py" "content": ""}}', "not valid"),
        ("{'type': 'test'}", "not valid"),
        (
            '{"type": "patch", "path": "a", "content": "x = {"type": "finish"}; y = {"type": "finish"}"}',
            "not valid",
        ),
        ('{"type": "deploy"}', "no action 'deploy'"),
        ('{"type": "read"}', "missing required field `path`"),
        ('{"type": "read", "path": "\\ud83d"}', "not valid"),
        ('{"a":' * 50_000, "Write one JSON object"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_says_why(text, problem):
    with pytest.raises(UnreadableAction, match=problem):
        parse(text)


@settings(derandomize=True)
@given(st.text(), st.text(), st.sampled_from(["{}", "<action>{}</action>", "So:\n```json\n{}\n```"]))
def test_any_content_survives_being_spelled_and_read(path, content, dress):
    patch = Patch(path, content)
    assert parse(dress.format(spelled(patch))) == patch


def patched(files, **patch):
    workspace = Workspace({path: text.encode() for path, text in files.items()})
    edited = workspace.edited(edits(parse(json.dumps({"type": "patch", **patch})), workspace))
    return {path: content.decode() for path, content in edited.files.items()}


LINES = st.lists(st.sampled_from(["a", "b", "", "  c", "-- d", "@ e"]), max_size=15)


@settings(derandomize=True, max_examples=300)
@given(LINES, LINES, st.integers(0, 3))
def test_a_unified_diff_gives_the_text_that_it_was_made_from(old, new, context):
    old, new = ([f"{line}\n" for line in lines] for lines in (old, new))
    if diff := "".join(difflib.unified_diff(old, new, "a/f.py", "b/f.py", n=context)):
        assert patched({"f.py": "".join(old)}, diff=diff) == {"f.py": "".join(new)}


def test_a_diff_may_miscount_create_and_delete():
    diff = (
        "--- f.orig\n+++ b/f\n@@ -40,9 +40,9 @@\n a\n-b\n+c\n--- /dev/null\n+++ b/p/new\n@@ -0,0 +1 @@\n+n\n"
    )
    diff += "\n--- a/old\n+++ /dev/null\n@@ -1 +0,0 @@\n-o\n"
    assert patched({"f": "a\nb\n", "old": "o\n"}, diff=diff) == {"f": "a\nc\n", "p/new": "n\n"}


def test_a_file_saved_on_windows_is_patched_as_it_reads():
    assert patched({"f": "\ufeffa\r\nb\r\n"}, path="./f", search="a\nb", replace="c") == {"f": "c\n"}


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"path": "../f", "content": ""}, "inside the project"),
        ({"path": "/tmp/f", "content": ""}, "inside the project"),
        ({"path": "p/../../f", "content": ""}, "inside the project"),
        ({"path": "f\0", "content": ""}, "inside the project"),
        ({"diff": "--- /dev/null\n+++ b/../f\n@@\n+x"}, "inside the project"),
        ({"path": "p", "content": ""}, "clashes"),
        ({"path": "f/g", "content": ""}, "clashes"),
        ({"path": "f"}, "exactly one"),
        ({"path": "f", "search": "x", "replace": ""}, "occurs 2 times"),
        ({"path": "f", "search": "y", "replace": ""}, "occurs 0 times"),
        ({"path": "g", "search": "x", "replace": ""}, "no file g"),
        ({"path": "f", "diff": "@@\n-y\n+z"}, "does not match"),
        ({"path": "f", "diff": "@@\n-x\n+z"}, "in 2 places"),
        ({"path": "f", "diff": "x becomes z"}, "no hunk"),
    ],
)
def test_a_patch_that_cannot_apply_is_refused_with_the_reason(patch, reason):
    with pytest.raises(Refusal, match=reason):
        patched({"f": "x\nx\n", "p/g": ""}, **patch)


def test_a_long_file_is_read_in_parts():
    workspace = Workspace({"f": "".join(f"line {n}\n" for n in range(1, 5001)).encode()})
    assert workspace.read("f").startswith("f, lines 1-1310 of 5000:\nline 1\n")
    assert workspace.read("f", "4999-") == "f, lines 4999-5000 of 5000:\nline 4999\nline 5000\n"
