"""What passes between a sweep and the process that writes to MLflow for it."""

from msgspec import Struct


class Destination(Struct):
    uri: str
    experiment: str


class TrackedRun(Struct):
    key: str
    """The same at each launch, so that MLflow holds the run once."""
    replaces: list[str]
    """The keys of its cell's other versions."""
    name: str
    params: dict[str, str]
    tags: dict[str, str]
    metrics: dict[str, float]
    series: dict[str, list[float]]
    """Metrics by turn."""
    folder: str
    artifacts: list[str]
    traced: list[tuple[str, int]]
    """The task and repeat of the episodes to trace, the most telling first."""


class Receipt(Struct):
    experiment_id: str | None = None
    problem: str | None = None
    """With an experiment, the runs are in and only their traces are not."""


def runs_page(server: str, experiment_id: str) -> str:
    """Without the query, MLflow opens on a page that has no table of runs."""
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
