"""Fetching an experiment's traces from a real MLflow store."""

import socket

import pytest

from tidegauge.pipeline.importers.traces import download as mlflow_traces
from tidegauge.tasks.common.errors import UserError

pytestmark = [pytest.mark.slow, pytest.mark.lowest]


@pytest.fixture
def use_store(home, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    import mlflow

    yield mlflow.set_tracking_uri
    mlflow.set_tracking_uri(None)


def test_an_experiment_is_read_page_by_page(use_store, home, analyze, monkeypatch):
    import mlflow

    use_store(f"sqlite:///{home}/theirs.db")
    experiment = mlflow.create_experiment("support")
    for task in "abc":
        root = mlflow.start_span_no_context(
            "look", "TOOL", inputs={}, tags={"task": task}, experiment_id=experiment
        )
        root.end(outputs="Nothing.")
        mlflow.flush_trace_async_logging()
        mlflow.log_feedback(trace_id=root.trace_id, name="passed", value=task == "a")
    monkeypatch.setattr(mlflow_traces, "TRACES_A_PAGE", 2)
    result = analyze("mlflow:support", "--map", "task_id=task", "--scorer", "passed")
    assert result.verdicts == {"a": True, "b": False, "c": False}
    mlflow_traces.download(experiment, home / "by-id.jsonl")
    assert len((home / "by-id.jsonl").read_text().splitlines()) == 3
    with pytest.raises(UserError, match=r"no experiment 'suport'\. It has: Default, support\."):
        mlflow_traces.download("suport", home / "none.jsonl")
    with pytest.raises(UserError, match="has no traces"):
        mlflow_traces.download("Default", home / "none.jsonl")


@pytest.mark.parametrize("uri", ["sqlite:///absent.db", "absent"])
def test_a_missing_store_is_not_created(use_store, home, uri):
    use_store(uri)
    with pytest.raises(UserError, match="There is no MLflow store"):
        mlflow_traces.download("support", home / "traces.jsonl")
    assert not list(home.glob("absent*"))


def test_a_password_is_not_shown(use_store, home, capfd):
    with socket.socket() as deaf, pytest.raises(UserError, match="gave no traces") as raised:
        deaf.bind(("127.0.0.1", 0))
        use_store(f"http://me:hunter2hunter2@127.0.0.1:{deaf.getsockname()[1]}")
        mlflow_traces.download("support", home / "traces.jsonl")
    assert "hunter2" not in str(raised.value) + "".join(capfd.readouterr())
