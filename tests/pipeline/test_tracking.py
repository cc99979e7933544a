import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, suppress

import psutil
import pytest

from tidegauge.pipeline.cli import main


def client(uri):
    from mlflow import MlflowClient

    return MlflowClient(uri)


def logged(uri):
    mlflow = client(uri)
    runs = mlflow.search_runs([mlflow.get_experiment_by_name("tidegauge").experiment_id])
    return {run.info.run_name: run for run in runs}, len(runs)


def test_each_cell_is_one_mlflow_run_however_often_it_is_launched(sweep, serve, home):
    grid = ["-m", *serve().settings, "memory=full,none", "mlflow.enabled=true"]
    uri = f"sqlite:///{home}/outputs/mlflow.db"
    launched = sweep(*grid, "task.limit=4", pictures=True)
    assert "tidegauge ui" in launched.out
    runs, count = logged(uri)
    full = runs["vllm/scripted, memory=full"]
    assert (count, full.data.params["memory"], full.data.tags["sweep"]) == (2, "full", "s")
    assert full.data.tags["version.hydra-core"].startswith("1.3")
    for name in ("auv", "auv_low", "memory_index", "loop_ratio"):
        assert full.data.metrics[name] == pytest.approx(float(launched.rows[0][name]), abs=1e-5)
    artifacts = {artifact.path for artifact in client(uri).list_artifacts(full.info.run_id)}
    assert artifacts >= {"auv.png", "episodes.jsonl", "config.yaml"}
    assert not (home / "mlruns").exists()

    client(uri).set_tag(full.info.run_id, "note", "mine")
    extended = sweep(*grid, "task.limit=9")
    runs, count = logged(uri)
    full = runs["vllm/scripted, memory=full"]
    assert (count, full.data.metrics["episodes"], full.data.tags["note"]) == (2, 9, "mine")
    curve = client(uri).get_metric_history(full.info.run_id, "success_curve")
    assert sorted(point.step for point in curve) == list(range(int(extended.rows[0]["max_turns"]) + 1))
    assert full.data.metrics["success_curve"] == pytest.approx(full.data.metrics["success_rate"])


@pytest.mark.slow
def test_a_locked_store_costs_a_warning_and_the_next_launch_logs_the_runs(sweep, home):
    arguments = ["controller=oracle", "task.limit=2", "mlflow.enabled=true"]
    sweep(*arguments, name="first")
    with closing(sqlite3.connect(home / "outputs/mlflow.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        launched = sweep(*arguments)
    assert (launched.status, launched.row["scored"]) == (0, "2")
    assert "MLflow was not written to" in launched.err
    for _ in range(2):
        sweep(*arguments)
        assert logged(f"sqlite:///{home}/outputs/mlflow.db")[1] == 2


@pytest.mark.slow
def test_a_remote_server_that_is_down_is_logged_to_once_it_is_up(sweep, home, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    uri = f"http://127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:a-long-password@127.0.0.1:{port}")
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    arguments = ["controller=oracle", "task.limit=2", "mlflow.enabled=true"]
    down = sweep(*arguments)
    assert (down.status, "safe in the files" in down.err, "a-long-password" in down.err) == (0, True, False)

    command = ["mlflow", "server", f"--port={port}", "--workers=1", "--backend-store-uri=sqlite:///remote.db"]
    server = psutil.Popen([sys.executable, "-m", *command], stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with suppress(OSError), urllib.request.urlopen(f"{uri}/health"):
                break
            time.sleep(0.2)
        for _ in range(2):
            assert f"{uri}/#/experiments/" in sweep(*arguments).out
        runs, count = logged(uri)
        assert (count, runs["oracle"].data.metrics["success_rate"]) == (1, 1)
        assert client(uri).list_artifacts(runs["oracle"].info.run_id)
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()


@pytest.mark.slow
def test_ui_serves_the_runs_table_and_leaves_nothing_behind(sweep, home):
    sweep("controller=oracle", "task.limit=2", "mlflow.enabled=true")
    ui = psutil.Popen(
        [sys.executable, "-m", "tidegauge", "ui", "--no-browser"], stdout=subprocess.PIPE, text=True
    )
    try:
        server, _, page = ui.stdout.readline().strip().partition("/#")
        assert server.startswith("http://127.0.0.1:")
        assert page == "/experiments/1/runs?workflowType=machine_learning"
        assert list(logged(server)[0]) == ["oracle"]
    finally:
        children = ui.children(recursive=True)
        ui.terminate()
    assert ui.wait(30) == 0
    _, alive = psutil.wait_procs(children, timeout=15)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_ui_without_results_says_what_to_do(home, capfd):
    assert main(["ui"]) == 2
    assert "No mlflow.db in outputs" in capfd.readouterr().err
