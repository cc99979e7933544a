"""Which traces make one episode."""

from collections import defaultdict

from msgspec import Struct

from tidegauge.pipeline.importers.traces.activities import activities_of
from tidegauge.pipeline.importers.traces.conventions import Activity, ModelCall
from tidegauge.pipeline.importers.traces.labels import by_task
from tidegauge.pipeline.importers.traces.spans import Trace


class Request(Struct):
    """A trace, or the part of one that belongs to one task."""

    trace: Trace
    task_id: str | None
    activities: list[Activity]
    conversation: str = ""

    @property
    def start(self) -> float:
        return min(each.start for each in [a.span for a in self.activities] or self.trace.spans.values())

    @property
    def replies(self) -> list[ModelCall]:
        """The main agent's calls."""
        return [each for each in self.activities if isinstance(each, ModelCall) and not each.within]


def conversations(traces: list[Trace], task_label: str | None, per_request: bool) -> list[list[Request]]:
    """In the order of time. A trace with no activity stays in its conversation, whose verdict it may hold."""
    parts = [part for trace in traces if trace.spans for part in by_task(trace, task_label)]
    activities = activities_of([trace for _, trace in parts])
    requests = [Request(trace, task, found) for (task, trace), found in zip(parts, activities, strict=True)]
    episodes = [
        episode
        for session in _sessions(sorted(requests, key=lambda request: request.start))
        for attempt in _attempts(session)
        for episode in ([[request] for request in attempt] if per_request else [attempt])
        if any(request.activities for request in episode)
    ]
    return sorted(episodes, key=lambda episode: episode[0].start)


def _sessions(requests: list[Request]) -> list[list[Request]]:
    """With no session, a trace that opens with the result of another's tool call continues that one."""
    sessions: defaultdict[str, list[Request]] = defaultdict(list)
    unanswered: dict[str, str] = {}
    for request in requests:
        replies = request.replies
        results = replies[0].prompt.results if replies and replies[0].prompt else []
        continued = unanswered.pop(results[0].call_id, None) if results else None
        request.conversation = request.trace.session() or continued or request.trace.id
        sessions[request.conversation].append(request)
        unanswered |= {
            call.id: request.conversation for each in replies[-1:] for call in each.calls if call.id
        }
    return list(sessions.values())


def _attempts(session: list[Request]) -> list[list[Request]]:
    """A session may be a whole evaluation. A trace with no task id goes on with the task before it."""
    attempts: list[list[Request]] = []
    latest: dict[str | None, list[Request]] = {}
    task_id = next((request.task_id for request in session if request.task_id), None)
    for request in session:
        task_id = request.task_id = request.task_id or task_id
        if task_id not in latest or (task_id and _starts_again(latest[task_id][0], request)):
            latest[task_id] = []
            attempts.append(latest[task_id])
        latest[task_id].append(request)
    return attempts


def _starts_again(first: Request, request: Request) -> bool:
    """It opens with the same words, and remembers nothing."""
    before, now = (each.replies[0].prompt if each.replies else None for each in (first, request))
    return bool(before and now and now.request and now.request == before.request and not now.last_reply)
