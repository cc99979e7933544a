"""Outside agents for tests, and scripts for the server that they are served from. No script is a model."""

import os
import shlex
import shutil
import sys
import time
from itertools import count
from pathlib import Path

import psutil
from msgspec.structs import replace

from tests.protocols import calls
from tests.sweeps import ROOT
from tidegauge.controllers.models.codecs import CODECS
from tidegauge.controllers.models.contract import Request
from tidegauge.tasks.record.episode import Reply

AGENTS = Path(__file__).with_name("agents")
THIRD_PARTY = Path(os.environ.get("AGENTS_VENV") or ROOT / "build" / "agents") / "bin"
"""Frameworks have an environment of their own, since they pin versions of ours. `make test-slow` makes it."""

_ids = count()


def command(script, *arguments, python=sys.executable):
    """The settings that play a script of `agents/`, copied to the working folder as a user's would be."""
    for name in (script, "plain.py"):
        shutil.copy(AGENTS / name, name)
    return ["controller=command", f"controller.command={shlex.join([str(python), script, *arguments])}"]


def own(source):
    """An agent of a few lines, which may use `plain.py`."""
    kind, _ = command("plain.py")
    Path("agent.py").write_text(f"from plain import *\nimport sys, time\n{source}")
    return [kind, f"controller.command={sys.executable} agent.py"]


def cases(*rows):
    lines = [
        f"c{number},{prompt},{expected}"
        for number, (prompt, expected) in enumerate(rows or [("Count.", "done")])
    ]
    Path("cases.csv").write_text("\n".join(["id,prompt,expected", *lines]))
    return ["task=cases", "task.path=cases.csv"]


def api_of(body):
    if "input" in body:
        return "responses"
    tools = body.get("tools") or [{}]
    return "messages" if "system" in body or "input_schema" in tools[0] else "chat"


def read(body):
    return CODECS[api_of(body)].read_request(body)


def scripted(script):
    """A server's script in any protocol, from one that takes a `Request`."""

    def answer(body):
        reply = script(read(body))
        if not isinstance(reply, str | Reply):
            return reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "model": "scripted"}
        return CODECS[api_of(body)].write_reply(replace(reply, **usage), str(next(_ids)))

    return answer


def results(request: Request):
    return [each.content for each in request.messages if each.role == "tool"]


def counting(last):
    """Looks up 1, 2, ... and then says "done". It needs only the latest result, so any memory will do."""

    def script(request):
        if not request.tools:
            return "It was counting."
        seen = int(results(request)[-1].split()[1]) if results(request) else 0
        return "done" if seen >= last else calls(("lookup", {"n": seen + 1}))

    return scripted(script)


def in_steps(*replies):
    """The reply is chosen by how many the request holds already, so each episode gets them all."""

    def script(request):
        played = sum(each.role == "assistant" for each in request.messages)
        reply = replies[min(played, len(replies) - 1)] if request.tools else "A title"
        return calls(*reply) if isinstance(reply, list) else reply

    return scripted(script)


def processes_with(word):
    def has_it(process):
        return (
            word in " ".join(process.info["cmdline"] or ()) and process.info["status"] != psutil.STATUS_ZOMBIE
        )

    return [each for each in psutil.process_iter(["cmdline", "status"]) if has_it(each)]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
