"""The task id and the verdict, from the attribute, metadata key, tag or score that the user names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any

from tidegauge.pipeline.importers.parsing.fields import Object
from tidegauge.pipeline.importers.traces.spans import Span, Trace, parsed
from tidegauge.tasks.common.errors import UserError
from tidegauge.tasks.custom.tables import cells
from tidegauge.tasks.record.outcome_words import Outcome, read_score

_METADATA = re.compile(
    r"(langfuse\.\w+\.|langsmith\.|ai\.telemetry\.)?metadata\.|traceloop\.association\.properties\."
)
_INSTRUMENTATION = re.compile(
    r"(gen_ai|llm|ai|input|output|tool|openinference|mlflow|langfuse|logfire|pydantic_ai|gcp|graph|otel|telemetry"
    r"|http|url|server|net|network|code|process|span|metadata|ls|langgraph|scope)[._]"
)
_MOST_CANDIDATES = 25


def by_task(trace: Trace, name: str | None) -> list[tuple[str | None, Trace]]:
    """The trace and its task id. One in which an evaluation ran several tasks is divided among them."""
    if name is None:
        return [(None, trace)]
    of_trace = cells.name(_flat(trace.labels).get(name))
    tasks: dict[str | None, str | None] = {}
    parts: dict[str | None, Trace] = {}
    for span in trace.from_the_top():
        task = tasks[span.id] = tasks.get(span.parent) or cells.name(_of_span(span).get(name))
        parts.setdefault(task, Trace(id=trace.id, labels=trace.labels)).spans[span.id] = span
    named = [task for task in parts if task]
    return list(parts.items()) if len(named) > 1 else [(of_trace or next(iter(named), None), trace)]


def score_of(traces: list[Trace], name: str) -> Any:
    """A conversation's last. In a trace, what is said of the whole comes first, and then the last span."""
    for trace in reversed(traces):
        spans = sorted(trace.from_the_top(), key=lambda span: -span.end)
        for labels in (_flat(trace.labels), *map(_of_span, spans)):
            if labels.get(name) is not None:
                return labels[name]
    return None


def verdict(score: Any, name: str) -> Outcome:
    try:
        return read_score(score)
    except ValueError as error:
        raise UserError(f"{name} holds {score!r:.40}, which is no verdict. Name one with {error}.") from None


def is_partial(score: Any) -> bool:
    with suppress(ValueError):
        return cells.share(score) not in (None, 0, 1)
    return False


def candidates(traces: list[Trace], name: str) -> str:
    """The names that the application gave, and any of the instrumentation's that are like `name`."""

    def likeness(other: str) -> float:
        return 1 if name.lower() in other.lower() else SequenceMatcher(None, name, other).ratio()

    holders = [_flat(trace.labels) for trace in traces]
    holders += [_of_span(span) for trace in traces for span in trace.spans.values()]
    names = {key for labels in holders for key, value in labels.items() if value is not None}
    own = [key for key in sorted(names) if not _INSTRUMENTATION.match(key) or likeness(key) > 0.8]
    return ", ".join(sorted(own, key=likeness, reverse=True)[:_MOST_CANDIDATES]) or "none"


def _of_span(span: Span) -> Object:
    kept = {key: parsed(span.get(key)) for key in ("metadata", "langfuse.trace.metadata")}
    scores = {
        str(event.get("gen_ai.evaluation.name")): event.get(
            "gen_ai.evaluation.score.value", event.get("gen_ai.evaluation.score.label")
        )
        for name, event in span.events
        if name == "gen_ai.evaluation.result"
    }
    tags = parsed(span.get("tag.tags", "langfuse.trace.tags"))
    return _flat({**span.attributes, **kept, "tags": tags, **scores})


def _flat(labels: Object) -> Object:
    """Metadata goes by its key alone as well, and a tag `task:17` or `task=17` is a label `task`."""
    flat = dict(_leaves(labels, ""))
    tags = labels["tags"] if isinstance(labels.get("tags"), list) else []
    pairs = [re.split("[:=]", str(tag), maxsplit=1) for tag in tags]
    bare = {key[prefix.end() :]: value for key, value in flat.items() if (prefix := _METADATA.match(key))}
    return {pair[0]: pair[1] for pair in pairs if len(pair) == 2} | bare | flat


def _leaves(node: Object, prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif not isinstance(value, list):
            yield prefix + key, parsed(value) if isinstance(value, str) and value[:1] == '"' else value
