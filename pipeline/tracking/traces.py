"""A sample of each run's episodes as MLflow traces: a span for the episode, and one in it for each turn."""

import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tidegauge.pipeline.store.run_folder import RunFolder
from tidegauge.pipeline.tracking.protocol import TrackedRun
from tidegauge.tasks.record.episode import Episode, Turn

if TYPE_CHECKING:
    from mlflow import MlflowClient

TRACED = "tidegauge.traced"
"""A run's tag, set once all of its sample is in."""
TURNS_AN_EPISODE = 30
SPANS_A_LAUNCH = 240
LONGEST_TEXT = 4000


def trace(client: "MlflowClient", experiment_id: str, runs: Mapping[str, TrackedRun]) -> None:
    """`runs` are by their id in MLflow."""
    import mlflow

    mlflow.set_tracking_uri(client.tracking_uri)
    mlflow.set_experiment(experiment_id=experiment_id)
    spans = SPANS_A_LAUNCH // len(runs)
    written = {}
    for run_id, run in runs.items():
        forget(client, experiment_id, run_id)  # What an interrupted launch began.
        episodes = [*RunFolder(Path(run.folder)).episodes(run.traced)]
        episodes.sort(key=lambda each: run.traced.index((each.task_id, each.repeat)))
        chosen = list(_fitted(episodes, spans))
        for episode, turns in chosen:
            _write(experiment_id, run_id, episode, turns)
        written[run_id] = len(chosen)
    mlflow.flush_trace_async_logging()
    for run_id, count in written.items():
        # MLflow only logs a failure to store a trace.
        if (stored := len(_trace_ids(client, experiment_id, run_id))) < count:
            raise OSError(f"it kept {stored} of a run's {count} traces")
        client.set_tag(run_id, TRACED, count)


def forget(client: "MlflowClient", experiment_id: str, run_id: str) -> None:
    if trace_ids := _trace_ids(client, experiment_id, run_id):
        client.delete_traces(experiment_id, trace_ids=trace_ids)


def _fitted(episodes: Sequence[Episode], spans: int) -> Iterator[tuple[Episode, range]]:
    """The episodes that fit, with the places of the turns to show. The first is cut to fit."""
    for place, episode in enumerate(episodes):
        turns = min(len(episode.turns), TURNS_AN_EPISODE)
        if place and turns >= spans:
            return
        yield episode, _telling(episode, min(turns, max(spans - 1, 0)))
        spans -= turns + 1


def _telling(episode: Episode, count: int) -> range:
    """The first turns, unless that would cut the first loop short: then the loop, and the way into it."""
    marks = episode.loop_marks()
    start = max(marks.index(True) - count // 2, 0) if any(marks) else 0
    start = min(start, len(marks) - count)
    return range(start, start + count)


def _trace_ids(client: "MlflowClient", experiment_id: str, run_id: str) -> list[str]:
    ours = f"metadata.`mlflow.sourceRun` = '{run_id}' AND tags.`tidegauge.run_id` = '{run_id}'"
    traces = client.search_traces(locations=[experiment_id], filter_string=ours, include_spans=False)
    return [each.info.trace_id for each in traces]


def _write(experiment_id: str, run_id: str, episode: Episode, turns: range) -> None:
    from mlflow import start_span_no_context

    marks = episode.loop_marks()
    # Turns are laid end to end, each as long as it took, so that queues do not show as gaps.
    lengths = [max(int((turn.seconds or 0) * 1e9), 1000) for turn in episode.turns]
    start = clock = time.time_ns() - sum(lengths)
    root = start_span_no_context(
        _cut(episode.task_id, 200),
        span_type="AGENT",
        inputs=_cut(f"{episode.task_id}\n\n{episode.opening}"),
        tags={
            "task_id": _cut(episode.task_id, 200),
            "repeat": str(episode.repeat),
            "ending": episode.ending,
            "loop_turns": str(sum(marks)),
            "tidegauge.run_id": run_id,
        },
        metadata={"mlflow.sourceRun": run_id},
        experiment_id=experiment_id,
        start_time_ns=start,
    )
    clock += sum(lengths[: turns.start])
    for index, turn in enumerate(episode.turns[turns.start : turns.stop], turns.start):
        span = start_span_no_context(
            f"{index + 1}{' LOOP' * marks[index]}: {_cut(' '.join(turn.action.split()), 40)}",
            span_type="TOOL",
            parent_span=root,
            inputs=_decision(turn),
            start_time_ns=clock,
        )
        span.set_attributes({"loop": marks[index], "valid": turn.valid, "progress": turn.progress})
        clock += lengths[index]
        span.end(outputs={"observation": _cut(turn.observation)}, end_time_ns=clock)
    root.end(
        outputs=_outcome(episode, marks, turns),
        status="OK" if episode.success or (episode.success, episode.ending) == (None, "unknown") else "ERROR",
        end_time_ns=start + sum(lengths),
    )


def _decision(turn: Turn) -> dict[str, str]:
    said = turn.calls[-1].reply.text if turn.calls else turn.said
    notes = "\n".join(f"{note.source}: {note.text}" for note in turn.notes)
    parts = {"said": said, "action": turn.action, "notes": notes, "diff": turn.diff}
    return {name: _cut(text) for name, text in parts.items() if text}


def _outcome(episode: Episode, marks: Sequence[bool], shown: range) -> str:
    outcome = f"{episode.ending} at turn {len(marks)}, with {sum(marks)} in loops."
    if len(shown) < len(marks):
        outcome += f" Turns {shown.start + 1} to {shown.stop} are here; `tidegauge show` prints all."
    return _cut(f"{outcome} {episode.error or ''}".rstrip())


def _cut(text: str, length: int = LONGEST_TEXT) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
