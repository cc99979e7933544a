import pytest

from tidegauge.pipeline.cli import main

SMALL = ["task=frozenlake", "task.limit=3", "max_turns=4"]
DAMAGE = {
    "noise": lambda content: content[:40] + b"\0\xff" * 20 + content[80:],
    "wrong type": lambda content: content.replace(b'"valid":', b'"valid":[],"x":').replace(b'"id":', b'"x":'),
    "cut off": lambda content: content[:30] + b"\n",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["episodes.jsonl", "run.json", "tasks.jsonl"])
def test_a_damaged_file_is_rebuilt_with_no_call_and_other_commands_say_how(sweep, serve, capfd, name, damage):
    server = serve()
    launched = sweep(*server.settings, *SMALL)
    before, calls = launched.outcome(), len(server.requests)
    [file] = launched.folder.glob(f"runs/*/{name}")
    file.write_bytes(damaged := DAMAGE[damage](file.read_bytes()))

    assert main(["report", str(launched.folder), "--no-mlflow"]) == 2
    said = capfd.readouterr().err
    assert (name in said, "Launch this run again" in said) == (True, True)
    mended = sweep(*server.settings, *SMALL)
    assert (mended.status, mended.outcome(), len(server.requests)) == (0, before, calls)
    assert file.with_name(f"{name}.damaged").read_bytes() == damaged


def test_a_file_of_a_newer_version_is_not_taken_for_damaged(sweep):
    [file] = sweep("controller=random", *SMALL).folder.glob("runs/*/run.json")
    file.write_text(newer := file.read_text().replace('"version": 2', '"version": 99'))
    assert (sweep("controller=random", *SMALL).status, file.read_text()) == (2, newer)
