import json
from pathlib import Path

import pytest
import yaml

from tests.sweeps import ROOT
from tidegauge.pipeline.config.grid import Grid

LOCAL = ["model=vllm/x", "model.base_url=http://127.0.0.1:9/v1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["max_turn=5"], "Did you mean 'max_turns'?"),
        (["temperature=1"], "Did you mean 'model.temperature'?"),
        (["+colour=red"], "No setting 'colour'"),
        (["+task.colour=red"], "No setting 'task.colour'"),
        (["+mlflow.colour=red"], "No setting 'mlflow.colour'"),
        (["memory.window=3"], "No setting 'memory.window'"),
        (["memory=ful"], "No memory 'ful'. Choose from: forget, full, "),
        (["experiment=nope"], "No experiment 'nope'"),
        (["model=gpt-4o"], "Give a preset (a, b), or PROVIDER/ID with one of: openai, "),
        (["model=opnai/gpt-4o"], "No model 'opnai/gpt-4o'"),
        (["model=vllm"], "model.id needs a value"),
        (["model=endpoint/x"], "model.base_url needs a value"),
        (["model=openai/x", "model.base_url=http://127.0.0.1:9"], "OPENAI_API_KEY is not set"),
        (["model=vllm/x", "model.base_url=localhost:8000"], "model.base_url must be a URL"),
        (["model=hf/./nowhere"], "nowhere"),
        (["memory=full,none"], "add -m"),
        (["controller=supervisor", *LOCAL], "needs a worker"),
        (["controller=no_control", "worker=nope"], "No model 'nope'"),
        (["controller=runaway"], "needs `files`"),
        (["task=quixbugs", "controller=oracle"], "task.path"),
        (["task=looparena_type1"], "task.path needs a value"),
        (["task=code_repair", "task.limits.seconds=0"], "task.limits.seconds"),
        (["memory=[full,none]"], "-m memory=full,none"),
        (["-m", *LOCAL, "+model.headers.X-Adapter=a,b"], "model.label"),
        (
            ["-m", "model=vllm/x", "model.base_url='http://127.0.0.1:9?d=a','http://127.0.0.1:9?d=b'"],
            "model.label",
        ),
        (["max_turns=0"], "max_turns should be greater than or equal to 1, not 0"),
        (["repeats=two"], "repeats should be a valid integer"),
        (["seed=true"], "seed should be a valid integer"),
        (["n_jobs=0"], "n_jobs should be 1 or more"),
        (["name=../x"], "name should be a folder's name"),
        (["-m", "concurrency=1,2"], "concurrency holds for the whole sweep"),
        (["-m", "seed=range(100000000)"], "over 10,000 values"),
        (["-m", "seed=range(200)", "repeats=range(1,200)"], "the most is 10,000"),
        (["task.termination=never"], "task.termination should be 'auto' or 'self'"),
        (["task.ids=[nope]"], "no task 'nope'"),
        (["task=frozenlake", "task.path=maps.jsonl"], "maps.jsonl"),
        (["seed=${nope}"], "nope"),
        (["two words"], "Cannot read 'two words'"),
        (["controller._target_=nowhere.Agent"], "nowhere"),
        ([*LOCAL, "model.temperature=-1"], "model.temperature should be greater than or equal to 0"),
        ([*LOCAL, "model.headers.X-Team=a"], "+model.headers.X-Team=VALUE"),
        ([*LOCAL, "controller.prompt=nope"], "No prompt 'nope'"),
        ([*LOCAL, "max_cost=1"], "needs model.input_price"),
        ([*LOCAL, "model.input_price=1"], "Set both"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(sweep, arguments, message):
    launched = sweep(*arguments)
    assert launched.status == 2
    assert message in launched.err
    assert len(launched.err.splitlines()) == 1
    assert not Path("outputs").exists()


def test_the_last_cell_is_checked_before_the_first_one_calls(sweep, serve):
    server = serve()
    assert sweep("-m", *server.settings, "max_turns=3,0").status == 2
    assert server.requests == []


def test_a_key_pasted_in_place_of_its_variable_is_not_repeated(sweep):
    launched = sweep(*LOCAL, "model.api_key_env=sk-Abc123")
    assert launched.status == 2
    assert "Abc123" not in launched.err


@pytest.mark.parametrize(
    ("typed", "model_id"),
    [
        ("vllm/Qwen/Qwen3-4B", "Qwen/Qwen3-4B"),
        ("ollama/llama3.2:3b", "llama3.2:3b"),
        ("llama.cpp/7", "7"),
        ("hf//models/x", "/models/x"),
        ("hf/../x", "../x"),
    ],
)
def test_a_model_id_is_taken_as_typed(home, typed, model_id):
    [cell] = Grid().cells([f"model={typed}"], multirun=False)
    assert (cell.choices["model"], cell.config["model"]["id"]) == (typed, model_id)


@pytest.mark.parametrize("experiment", [path.stem for path in ROOT.glob("conf/experiment/*.yaml")])
def test_every_experiment_composes_into_a_grid(home, experiment):
    assert len(Grid().cells([f"+experiment={experiment}"], multirun=False)) > 1


def test_the_command_line_narrows_an_experiment(sweep):
    launched = sweep("experiment=baselines", "task=sudoku", "task.limit=2")
    assert [(row["task"], row["controller"]) for row in launched.rows] == [
        ("sudoku", "random"),
        ("sudoku", "oracle"),
    ]


def test_a_key_reaches_only_the_options_that_have_it(sweep, serve):
    launched = sweep("-m", *serve().settings, "memory=full,window", "memory.window=1,3", "task.limit=2")
    assert [(row["memory"], row["memory.window"]) for row in launched.rows] == [
        ("full", ""),
        ("window", "1"),
        ("window", "3"),
    ]


def test_cells_that_mean_the_same_run_once(sweep):
    launched = sweep("-m", "controller=random", "model=a,openai/no-key", "memory=full,none")
    assert (launched.row["controller"], launched.row["model"]) == ("random", "")


@pytest.mark.parametrize("key", ["max_turns", "repeats", "seed", "task.limit"])
def test_pipeline_keys_sweep_like_any_other(sweep, key):
    launched = sweep("-m", "controller=random", f"{key}=1,2")
    assert [row[key] for row in launched.rows] == ["1", "2"]
    first, second = (launched.episodes(row) for row in launched.rows)
    actions = [[[turn["action"] for turn in each["turns"]] for each in run] for run in (first, second)]
    assert actions[0] != actions[1]


def test_options_in_the_users_conf_folder_join_ours(sweep, serve, home):
    server = serve()
    (home / "conf/model").mkdir(parents=True)
    preset = {"defaults": ["vllm", "_self_"], "id": "mine", "base_url": server.url, "temperature": 0.2}
    (home / "conf/model/mine.yaml").write_text(yaml.safe_dump(preset))
    assert sweep("model=mine", "task.limit=1").row["model"] == "mine"
    assert server.requests[0]["temperature"] == 0.2


def test_a_broken_yaml_file_is_named(sweep, home):
    (home / "conf/model").mkdir(parents=True)
    (home / "conf/model/mine.yaml").write_text("id: [x\n")
    launched = sweep("model=mine")
    assert launched.status == 2
    assert "mine.yaml" in launched.err


def test_help_shows_the_groups_and_commands(sweep):
    launched = sweep("--help")
    assert launched.status == 0
    assert "python run.py -m model=a,b memory=full,none" in launched.out
    assert "memory: forget, full" in launched.out


def test_hydras_cfg_flag_takes_a_model_id(sweep):
    launched = sweep("model=ollama/qwen3:4b", "--cfg", "job")
    assert yaml.safe_load(launched.out)["model"]["id"] == "qwen3:4b"


def test_the_users_maps_are_played(sweep, home):
    (home / "maps.jsonl").write_text(json.dumps({"id": "m1", "map": ["SFF", "FHF", "FFG"]}))
    launched = sweep("task=frozenlake", "task.path=maps.jsonl", "controller=oracle", "max_turns=10")
    assert float(launched.row["auv"]) == pytest.approx(0.65)
