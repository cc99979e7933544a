"""Claude Code's history, under `~/.claude/projects`, and what it prints as `stream-json`."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from tidegauge.pipeline.importers.contract import Found, Log, Options
from tidegauge.pipeline.importers.formats.claude_code.sessions import Sessions
from tidegauge.pipeline.importers.parsing.fields import Object, at, has, string
from tidegauge.pipeline.importers.parsing.files import beside
from tidegauge.pipeline.importers.parsing.history import began, is_array, lines_of

_MARKER = re.compile(rb'"(sessionId|session_id|leafUuid|trackedFileBackups)":')
_LINES_TRIED = 200
"""A session may open with many lines of titles, settings and snapshots."""
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "queue-operation": "operation"}
_UUID_LENGTH = 36


def recognises(log: Log, options: Options) -> bool:
    if not _MARKER.search(log.head) and not log.head.startswith(b'{"parentUuid":'):
        return False
    if not (log.name.endswith((".jsonl", ".record")) or b'{"type":' in log.head or is_array(log)):
        return False
    return any(_is_ours(line) for line in islice(lines_of(log), _LINES_TRIED))


def links(log: Log, options: Options) -> set[str]:
    """A resumed or forked session has an id of its own, but copies replies or goes on from a last line."""
    found: set[str | None] = set()
    ends: list[str | None] = []
    last = None
    for line in lines_of(log):
        found |= {string(_session(line)), string(at(line, "forkedFrom", "sessionId"))}
        if line.get("type") == "assistant":
            # Some servers number their replies, so the message's id alone would join strangers.
            found.add(f"{at(line, 'message', 'id')} {line.get('requestId') or line.get('uuid')}")
        if uuid := string(line.get("uuid")):
            ends += [string(line.get("logicalParentUuid")), None if last else string(line.get("parentUuid"))]
            last = uuid
    found |= {end for end in [*ends, last] if end and len(end) == _UUID_LENGTH}
    return {*filter(None, found)}


def read_together(logs: Sequence[Log], options: Options) -> Iterator[Found]:
    sessions = Sessions()
    # A transcript that was printed repeats a part of the history, with less in it.
    stored = [log for log in logs if "sessionId" in _first_message(log)]
    mains = [log for log in stored or logs if not _first_message(log).get("isSidechain")]
    for log in sorted(mains, key=began):
        sessions.read(log)
    others = {log.path: log for main in mains for log in _subagent_logs(main, sessions)}
    others |= {log.path: log for log in stored if log not in mains}
    for log in sorted(others.values(), key=began):
        sessions.read(log)
    yield from sessions.found(options.per_request)


def _is_ours(line: Object) -> bool:
    kind = string(line.get("type"))
    if kind in ("user", "assistant"):
        known = has(line, "sessionId", "uuid") or has(line, "session_id", "parent_tool_use_id")
        return known and has(line.get("message"), "content")
    is_start = line.get("subtype") == "init" and has(line, "session_id", "permissionMode", "mcp_servers")
    return is_start or (kind in _BOOKKEEPING and _BOOKKEEPING[kind] in line)


def _session(line: Object) -> object:
    return line.get("sessionId") or line.get("session_id")


def _first_message(log: Log) -> Object:
    return next((line for line in lines_of(log) if line.get("type") in ("user", "assistant")), {})


def _subagent_logs(main: Log, sessions: Sessions) -> Iterator[Log]:
    """They belong to a session even when the user names only its file."""
    folder = main.path.parent
    below = (folder / main.name.removesuffix(".jsonl") / "subagents").rglob("*.jsonl*")
    names = [str(path.relative_to(folder)) for path in below]
    names += [f"agent-{agent}.jsonl" for agent in sessions.subagents if agent.isalnum()]
    for name in names:
        if (log := beside(main, name)) and string(_session(_first_message(log))) in sessions.conversations:
            yield log
