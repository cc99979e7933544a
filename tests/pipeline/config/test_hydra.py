"""Hydra's own settings, and the variables that its interpolation allows."""

import pytest
import yaml
from hydra.core.config_store import ConfigStore

from tests.sweeps import Launched
from tidegauge.pipeline.cli import main
from tidegauge.pipeline.config.grid import Grid
from tidegauge.tasks.common.errors import UserError

LAKE = ["task=frozenlake", "task.limit=1", "max_turns=2"]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("# @package _global_\n" + yaml.safe_dump(content, sort_keys=False))


def cells(*arguments, **options):
    return Grid(**options).cells(arguments, multirun=True)


@pytest.mark.parametrize(
    ("key", "value", "serves"),
    [
        ("hydra/launcher", "submitit_local", "scheduler="),
        ("hydra/launcher", "joblib", "n_jobs="),
        ("hydra/sweeper", "optuna", "grid with -m"),
        ("hydra/job_logging", "stdout", "tidegauge show"),
        ("hydra.launcher.n_jobs", 4, "n_jobs="),
        ("hydra.sweeper.n_trials", 2, "grid with -m"),
        ("hydra.sweeper.max_batch_size", 2, "grid with -m"),
        ("hydra.run.dir", "there", "output_dir"),
        ("hydra.sweep.subdir", "there", "output_dir"),
        ("hydra.output_subdir", "there", "output_dir"),
        ("hydra.job.name", "mine", "name"),
        ("hydra.job.chdir", True, "working folder"),
        ("hydra.job.env_set.COLOUR", "red", "Export"),
        ("hydra.job.env_copy", ["NOT_SET_ANYWHERE"], "Export"),
        ("hydra.callbacks.mine._target_", "mine.Callback", "tidegauge.run"),
        ("hydra.verbose", True, "tidegauge show"),
    ],
)
def test_what_is_not_honoured_is_refused_wherever_it_is_set(home, capfd, key, value, serves):
    content = value
    for part in reversed(key.split(".")):
        content = {part: content}
    choice = [{f"override /{key}": value}] if "/" in key else []
    write(home / "conf/experiment/mine.yaml", {"defaults": choice} if choice else content)
    write(
        home / "conf/primary.yaml", {"defaults": ["config", "_self_", *choice]} | ({} if choice else content)
    )
    for arguments in ([f"{key}={value}"], ["experiment=mine"], ["--config-name=primary"]):
        assert main(["run", "-m", "controller=oracle", *arguments]) == 2
        said = capfd.readouterr().err
        assert (key in said, serves in said) == (True, True), said
    assert not (home / "outputs").exists()


def test_an_installed_launcher_is_refused_too(home, monkeypatch):
    launchers = ConfigStore.instance().repo["hydra"]["launcher"]
    monkeypatch.setitem(launchers, "queue.yaml", None)
    ConfigStore.instance().store("queue", {"_target_": "queue.Launcher"}, "hydra/launcher", provider="queue")
    write(home / "conf/experiment/mine.yaml", {"defaults": [{"override /hydra/launcher": "queue"}]})
    with pytest.raises(UserError, match="scheduler="):
        cells("experiment=mine")


def test_what_is_so_already_is_accepted(home):
    settings = "hydra/launcher=basic hydra/sweeper=basic hydra/job_logging=disabled hydra.job.chdir=false"
    [cell] = cells(*settings.split(), "hydra.output_subdir=null")
    assert cell.config == cells()[0].config


def test_a_grid_in_a_file_is_played_or_refused(home):
    assert [cell.config["seed"] for cell in cells("+hydra.sweeper.params={seed:'1,2'}")] == [1, 2]
    with pytest.raises(UserError, match="grid of its own"):
        cells("experiment=demo,baselines")
    with pytest.raises(UserError, match="one run"):
        Grid().cells(["experiment=demo", "hydra.mode=RUN"], multirun=False)


def test_options_are_found_on_the_search_path(home):
    write(home / "elsewhere/experiment/far.yaml", {"seed": 7})
    path = f"file://{home}/elsewhere"
    write(home / "conf/primary.yaml", {"defaults": ["config", "_self_"], "hydra": {"searchpath": [path]}})
    assert cells(f"hydra.searchpath=[{path}]", "experiment=far")[0].config["seed"] == 7
    assert cells("experiment=far", config_name="primary")[0].config["seed"] == 7


@pytest.mark.parametrize(
    "arguments",
    [
        "+lr=0.3 model.temperature=${lr}",
        "model.temperature=${opt.lr} ++opt.lr=0.3",
        "+opt={lr:0.3} model.temperature=${opt[lr]}",
        "+rates=[0.1,0.3] model.temperature=${rates.1}",
        "+lr=0.3 +other=${lr} model.temperature=${..other}",
        "+lr=0.3 model.temperature=${oc.select:lr,1}",
        "+size=a +by={a:0.3,b:1} model.temperature='${by.${size}}'",
    ],
)
def test_a_variable_feeds_a_setting(home, arguments):
    [cell] = cells(*arguments.split())
    assert cell.config["model"]["temperature"] == 0.3


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ("+lr=0.3", "lr"),
        ("+lr=0.3 +lr2=1 model.temperature=${lr2}", "lr"),
        ("+opt.lr=0.3 +opt.typo=1 model.temperature=${opt.lr}", "opt.typo"),
        ("+lr=0.3 +other=${lr}", "other"),
    ],
)
def test_a_key_that_nothing_refers_to_is_a_mistake(home, arguments, name):
    with pytest.raises(UserError, match=f"No setting '{name}'"):
        cells(*arguments.split())


def test_variables_may_come_from_an_experiment(home):
    def temperatures(*arguments):
        return [cell.config["model"]["temperature"] for cell in cells(*arguments)]

    write(home / "conf/experiment/plain.yaml", {"lr": 0.1, "model": {"temperature": "${lr}"}})
    params = {"+lr": "0.1,0.3", "model.temperature": "${lr}"}
    write(home / "conf/experiment/swept.yaml", {"hydra": {"sweeper": {"params": params}}})
    assert temperatures("experiment=plain") == [0.1]
    assert temperatures("experiment=plain", "lr=0.2,0.4") == [0.2, 0.4]
    assert temperatures("experiment=plain", "model.temperature=1") == [1]
    assert temperatures("experiment=swept") == [0.1, 0.3]


def test_a_variable_reaches_only_the_cells_that_refer_to_it(home):
    full, window = cells("memory=full,window", "+k=3", "memory.window=${k}")
    assert (full.arguments, "k" in full.config, window.config["k"]) == (["memory=full"], False, 3)


def test_a_swept_variable_names_its_runs_which_can_be_forked_and_run_again(sweep, serve, home, capfd):
    server = serve()
    launched = sweep("-m", *server.settings, *LAKE, "+lr=0.1,0.3", "model.temperature=${lr}")
    assert [row["lr"] for row in launched.rows] == ["0.1", "0.3"]
    assert {request["temperature"] for request in server.requests} == {0.1, 0.3}
    assert "whether lr=0.3 is better" in launched.out
    assert main(["compare", "outputs/s", "lr=0.1", "lr=0.3"]) == 0

    run = str(launched.folder / "runs" / launched.rows[0]["run"])
    assert main(["fork", run, "--at=1", "memory=none"]) == main(["rerun", "outputs/s", "--trust"]) == 0
    again = Launched(0, "", "", home / "outputs/s-again")
    assert [row["lr"] for row in again.rows] == ["0.1", "0.3"]
    assert main(["rerun", "outputs/s", "--trust", "lr=0.9"]) == 2
    assert "Change the settings it fed" in capfd.readouterr().err
