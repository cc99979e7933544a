"""The one process that writes to MLflow.

It reads a destination, opens the store while the sweep plays, reads the runs, logs them and prints a receipt.
Being apart, it neither slows an event loop nor takes the results down with it.
"""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from filelock import FileLock

from tidegauge.pipeline.lifetime import follow
from tidegauge.pipeline.tracking.protocol import Destination, Receipt, TrackedRun
from tidegauge.tasks.seeds import digest

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
LOCK_SECONDS = 120


def main() -> None:
    follow(int(sys.argv[1]))
    receipts, sys.stdout = sys.stdout, sys.stderr
    destination = msgspec.json.decode(sys.stdin.buffer.readline(), type=Destination)
    try:
        receipt = Receipt(experiment_id=_serve(destination))
    except Exception as error:
        receipt = Receipt(problem=f"{type(error).__name__}: {error}")
    print(msgspec.json.encode(receipt).decode(), file=receipts, flush=True)
    os._exit(0)


def _serve(destination: Destination) -> str:
    from mlflow import MlflowClient

    database = Path(destination.uri.removeprefix(SQLITE)) if destination.uri.startswith(SQLITE) else None
    if database and not database.exists():
        _create(database)
    runs = msgspec.json.decode(sys.stdin.buffer.readline(), type=list[TrackedRun])
    with _sole_writer(database):
        client = MlflowClient(destination.uri)
        experiment_id = _experiment(client, destination.experiment, database)
        for run in runs:
            _log(client, experiment_id, run)
    return experiment_id


def _create(database: Path) -> None:
    """Built aside and moved into place, since a kill during MLflow's migrations ruins the file."""
    from mlflow import MlflowClient

    database.parent.mkdir(parents=True, exist_ok=True)
    with _lock(database):
        if not database.exists():
            for stale in database.parent.glob(f".{database.name}.draft*"):
                stale.unlink()
            draft = database.with_name(f".{database.name}.draft")
            MlflowClient(f"{SQLITE}{draft}").search_experiments(max_results=1)
            draft.replace(database)


def _lock(database: Path) -> FileLock:
    return FileLock(database.with_name(f".{database.name}.lock"), timeout=LOCK_SECONDS)


@contextmanager
def _sole_writer(database: Path | None) -> Iterator[None]:
    if database is None:
        yield
        return
    with _lock(database):
        # MLflow would retry a locked or broken file for minutes.
        with closing(sqlite3.connect(database, timeout=5)) as connection:
            connection.execute("BEGIN IMMEDIATE")
        yield


def _experiment(client: "MlflowClient", name: str, database: Path | None) -> str:
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            raise LookupError(f"the experiment '{name}' is deleted; restore it, or set mlflow.experiment")
        return str(experiment.experiment_id)
    # By default artifacts would go to ./mlruns, wherever the command was typed.
    artifacts = (database.absolute().parent / "mlflow-artifacts").as_uri() if database else None
    return client.create_experiment(name, artifact_location=artifacts)


def _log(client: "MlflowClient", experiment_id: str, run: TrackedRun) -> None:
    """MLflow cannot take a metric back, so a run that changed is replaced. The user's tags are kept."""
    from mlflow.entities import Metric, Param

    content = digest(run.params, run.metrics, run.series)
    earlier = client.search_runs([experiment_id], f"tags.`tidegauge.run` = '{run.key}'")
    finished = [each for each in earlier if each.info.status == "FINISHED"]
    current = next((each for each in finished if each.data.tags.get("tidegauge.content") == content), None)
    if current:
        client.update_run(current.info.run_id, name=run.name)
    else:
        tags = {key: value for each in finished for key, value in each.data.tags.items()}
        tags |= run.tags | {
            "tidegauge.run": run.key,
            "tidegauge.content": content,
            "mlflow.runName": run.name,
        }
        run_id = client.create_run(experiment_id, tags=tags, run_name=run.name).info.run_id
        now = int(time.time() * 1000)
        points = [Metric(name, value, now, 0) for name, value in run.metrics.items()]
        points += [Metric(name, y, now, x) for name, ys in run.series.items() for x, y in enumerate(ys)]
        client.log_batch(run_id, points, [Param(*pair) for pair in run.params.items()])
        for path in run.artifacts:
            client.log_artifact(run_id, path)
        client.set_terminated(run_id)
    for each in earlier:
        if each is not current:
            client.delete_run(each.info.run_id)


if __name__ == "__main__":
    main()
