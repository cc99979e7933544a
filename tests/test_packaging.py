import csv
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import tidegauge
from tests.sweeps import ROOT

pytestmark = pytest.mark.slow

PACKAGES = ("conf", "controllers", "pipeline", "tasks")


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that nothing left in the checkout by an earlier build can slip in."""
    source = tmp_path_factory.mktemp("source")
    for name in (*PACKAGES, "tidegauge"):
        shutil.copytree(
            ROOT / name, source / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    run(sys.executable, "-m", "build", "--wheel", source)
    return next(source.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """The `bin` of an environment that holds the wheel, and borrows its dependencies from this one."""
    venv = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", venv)
    run(venv / "bin/pip", "install", "--no-deps", wheel)
    [site] = venv.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = run(venv / "bin/python", "-c", "import tidegauge.tasks as t; print(t.__file__)", cwd=venv)
    assert where.startswith(str(venv))
    return venv / "bin"


def test_the_wheel_holds_every_file_under_one_name(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("*") if path.is_file())
    expected = {f"tidegauge/{path.relative_to(ROOT)}" for path in files if "__pycache__" not in path.parts}
    assert expected - names == set()
    assert {name.partition("/")[0] for name in names if "dist-info" not in name} == {"tidegauge"}


def test_the_installed_command_works_beside_a_users_tasks_and_conf(installed, home, serve):
    for name in ("tasks.py", "conf.py"):
        Path(name).write_text("raise SystemExit('the user\\'s own file was imported')")
    grid = ["-m", *serve().settings, "controller=llm,oracle", "task.limit=4", "name=s"]
    out = run(installed / "tidegauge", "run", *grid, env=os.environ | {"PYTHONPATH": "."})
    assert "MLflow:  tidegauge ui" in out
    with Path("outputs/s/results.csv").open() as file:
        assert [row["scored"] for row in csv.DictReader(file)] == ["4", "4"]


def test_the_examples_run_against_the_wheel(installed, home):
    shutil.copytree(ROOT / "examples", home, dirs_exist_ok=True, ignore=shutil.ignore_patterns("outputs"))
    grid = ["-m", "task=guess", "controller=bisector,random", "mlflow.enabled=false", "name=s"]
    run(installed / "tidegauge", "run", *grid)
    with Path("outputs/s/results.csv").open() as file:
        agent, chance = (float(row["success_rate"]) for row in csv.DictReader(file))
    assert agent == 1 > chance
    assert all(len(path.read_text().splitlines()) < 40 for path in home.glob("*.py"))


def test_the_installed_sandbox_and_tasks_work(installed, home):
    out = run(installed / "tidegauge", "run", "task=mini_arena", "controller=oracle", "mlflow.enabled=false")
    assert "2/2" in out


def test_every_public_name_can_be_imported():
    assert [getattr(tidegauge, name).__name__ for name in tidegauge.__all__] == tidegauge.__all__
    assert set(tidegauge.__all__) <= set(dir(tidegauge))
    assert not hasattr(tidegauge, "Struct")
