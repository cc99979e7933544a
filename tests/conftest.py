import copy
import csv
import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.recording import gateway  # noqa: F401 (a fixture)
from tests.server import Server
from tests.sweeps import Launched
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.config.composing.hydra_internals import Loader
from tidegauge.pipeline.spec.plan import Plan


@pytest.fixture(scope="session", autouse=True)
def compose_our_presets_once():
    """Hydra would spend a third of the tests' time on composing the same few choices of unchanged files."""
    compose, composed = Loader.load_configuration, {}

    def remembering(loader, config_name, overrides, *more, **options):
        users = any(source.provider == "user" for source in loader.get_sources())
        if users or options or any("hydra" in line for line in overrides):
            return compose(loader, config_name, overrides, *more, **options)
        if (key := (config_name, *overrides, *more)) not in composed:
            composed[key] = compose(loader, config_name, overrides, *more)
        config = copy.deepcopy(composed[key])
        config.hydra.runtime.cwd = str(Path.cwd())
        return config

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Loader, "load_configuration", remembering)
        yield


@pytest.fixture(autouse=True)
def play_in_this_process(request, monkeypatch):
    """Starting a worker for each launch of the user's code would triple the time of the quick tests."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(Plan, "plays_apart", False)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty working folder, and an environment in which no preset can reach beyond this machine."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_PROXY", "_BASE_URL")) or name.startswith("MLFLOW_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("COLUMNS", "160")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path.parent / "state"))
    before = sys.modules.copy()
    yield tmp_path
    loaded = {name: module for name, module in sys.modules.copy().items() if module is not before.get(name)}
    for name, module in loaded.items():
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def serve():
    servers = []

    def start(*arguments, **options):
        servers.append(Server(*arguments, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def sweep(home, capfd, monkeypatch):
    """Launch a sweep through the command line, in this process. Pictures and the report are optional."""

    def launch(*arguments, name="s", pictures=False):
        given = {argument.partition("=")[0] for argument in arguments}
        defaults = [
            each for each in ("n_jobs=1", "mlflow.enabled=false") if each.partition("=")[0] not in given
        ]
        with monkeypatch.context() as patch:
            if not pictures:
                patch.setattr("tidegauge.pipeline.publish.write_pictures", lambda *_: None)
            status = main(["run", f"name={name}", *defaults, *arguments])
        return Launched(status, *capfd.readouterr(), Path("outputs", name).absolute())

    return launch


@pytest.fixture
def analyze(home, capfd, monkeypatch):
    """Runs the command in `home`, with no pictures drawn, and gives what it printed and wrote."""
    monkeypatch.setattr("tidegauge.pipeline.views.files.sweep.write_figures", lambda *_: None)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments, out="out", mlflow=False):
        status = main(["analyze", *map(str, arguments), "--out", out, *["--no-mlflow"] * (not mlflow)])
        table = Path(out, "results.csv")
        rows = list(csv.DictReader(table.read_text().splitlines())) if table.exists() else []
        files = [Path(out, "runs", row["run"], "episodes.jsonl") for row in rows]
        episodes = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
        verdicts = {episode["task_id"]: episode["success"] for episode in episodes}
        said = "".join(capfd.readouterr())
        return SimpleNamespace(status=status, said=said, rows=rows, episodes=episodes, verdicts=verdicts)

    return run
