import gzip
import os
import re
import subprocess
import sys

import pytest

from tidegauge.pipeline.cli import main


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_every_command_works_on_a_terminal_that_is_not_utf8(home, serve, encoding):
    plain = {"PYTHONIOENCODING": encoding, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (home / "conf/model").mkdir(parents=True)
    preset = f"defaults: [vllm, _self_]\nid: x\nlabel: 模型\nbase_url: {serve(lambda _: '向上').url}"
    (home / "conf/model/mine.yaml").write_text(preset, encoding="utf-8")
    sides = ["outputs/s", "memory=full", "memory=none"]
    for command in (
        ["run", "-m", "model=mine", "memory=full,none", "task.limit=2", "max_turns=2", "name=s", "n_jobs=1"],
        ["compare", *sides],
        ["compare", *sides, "--markdown"],
        ["show", "outputs/s"],
        ["replay", "outputs/s"],
    ):
        done = subprocess.run(
            [sys.executable, "-m", "tidegauge", *command], env=os.environ | plain, capture_output=True
        )
        assert (done.returncode, b"Warning: MLflow" in done.stderr) == (0, False), done.stderr
    assert "模型" in (home / "outputs/s/results.csv").read_text(encoding="utf-8")


def test_a_crash_does_not_look_like_a_regression(home, monkeypatch, capfd):
    monkeypatch.setattr("tidegauge.pipeline.commands.compare.select", lambda *_: 1 / 0)
    assert (main(["compare", "a", "b"]), "ZeroDivisionError" in capfd.readouterr().err) == (4, True)


def test_nor_does_a_users_module_that_exits(sweep, home):
    (home / "mine.py").write_text("import sys\nsys.exit('Set MY_KEY.')")
    launched = sweep("controller._target_=mine.Agent")
    assert (launched.status, "Set MY_KEY." in launched.err) == (4, True)


def test_windows_is_told_to_use_wsl_in_one_line(home, monkeypatch, capfd):
    main(["replay", "nowhere"])  # so that nothing is imported for Windows
    capfd.readouterr()
    monkeypatch.setattr(sys, "platform", "win32")
    assert main(["run"]) == 2
    [line] = capfd.readouterr().err.splitlines()
    assert "use WSL" in line


@pytest.mark.parametrize(
    ("name", "first", "cause"),
    [
        ("log.jsonl.gz", b"", "holds no log"),
        ("log.jsonl.gz", b'{"episode": "a", "turn": 1, "action": "up"}\n', "blank lines past the limit"),
        ("log.csv.gz", b"episode,turn,action,observation\na,1,up,wall\n", "blank lines past the limit"),
    ],
)
def test_a_gzip_of_endless_blank_lines_is_refused_early(home, capfd, name, first, cause):
    (home / name).write_bytes(gzip.compress(first) + gzip.compress(b"\n" * 10**7) * 2000)
    assert main(["analyze", name, "--out=out", "--no-mlflow", "--n-jobs=1"]) in (2, 3)
    assert re.search(f"{name}.* {cause}", "".join(capfd.readouterr()))
