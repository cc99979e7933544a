"""The commands that stored the sweeps in `version_1/`, from a copy of `project/`.

6cf9bf0 stored `FIRST_SWEEPS`, the fork and the import, and 05d470d the rest. To add a sweep, name it here and
run `python -m tests.released.commands tests/released/version_N CHECKOUT`, with a checkout of the release that
is to store it. A sweep that is already there is left as it is.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.server import Server, completion, wander

PROJECT = Path(__file__).with_name("project")
KEPT = ("results.csv", "run.json", "config.yaml", "files.json", "*.jsonl")
TOKEN = "the-gateways-token"

_LAKES = ["task=frozenlake", "task.limit=2", "task.max_size=4", "task.min_size=4", "max_turns=7"]
_PRICES = ["model.input_price=2", "model.output_price=8"]
_MEMORIES = "full,none,window,summary,importance,forget"
_REMEDIES = "none,loop_breaker,failure_summary,reflect,checkpoints,hints,loop_breaker+reflect"
FIRST_SWEEPS = {
    "memories": [*_LAKES, *_PRICES, f"memory={_MEMORIES}", "memory.window=1,2"],
    "remedies": ["task.limit=2", "task.termination=self", "max_turns=7", f"remedy={_REMEDIES}"],
    "formats": [*_LAKES, "model.action_format=text,tool,json", "controller.show_budget=true", "repeats=2"],
    "code": ["task=mini_arena", "task.limit=1", "task.termination=self", "controller=llm,oracle"],
    "own": [
        "task=counters",
        "max_turns=4",
        "controller=llm,terse,agent",
        "memory=first_turn",
        "remedy=nudge",
    ],
}
_AGENT = ["controller=command", "controller.command=python on_call.py"]
_CASES = [*_AGENT, *_PRICES, "task=cases", "task.path=cases.csv", "task.match=contains"]
SWEEPS = FIRST_SWEEPS | {
    "outside": [*_CASES, "memory=full,none"],
    "unshared": [*_CASES, "share_replies=false", "repeats=2"],
    "mcp": [*_AGENT, "task=counters", "max_turns=4"],
    "native": ["task=desks", "model.action_format=native", "memory=full,mask", "memory.window=1", *_PRICES],
    "own_client": ["task=counters", "controller=climber"],
}


def run(name, server):
    return ["run", "-m", *server.settings, *SWEEPS[name], f"name={name}", "n_jobs=1", "mlflow.enabled=false"]


def fork(server):
    [full] = Path("outputs/memories/runs").glob("*-full-*")
    return ["fork", str(full), "--at=2", "memory=none", "name=fork", f"model.base_url={server.url}"]


def script(request):
    """Wanders on lakes, in the format that was asked for, and repairs the first code task."""
    if (
        "You are on call" in request["messages"][0]["content"]
        or "You book" in request["messages"][0]["content"]
    ):
        return _with_tools(request)
    if "Python project" in request["messages"][0]["content"]:
        patch = {"type": "patch", "path": "main.py", "content": "def add(a, b):\n    return a + b\n"}
        actions = [{"type": "test"}, patch, {"type": "test"}, {"type": "finish"}]
        return json.dumps(actions[len(request["messages"]) // 2 - 1])
    reply = wander(request)
    move = json.dumps({"action": reply["choices"][0]["message"]["content"][8:-9]})
    if "tools" in request:
        call = {"id": "1", "type": "function", "function": {"name": "act", "arguments": move}}
        return completion(None, finish="tool_calls", tool_calls=[call])
    return move if "response_format" in request else reply


def _with_tools(request):
    """Calls the first tool twice, and then says what the last call returned."""
    last, name = request["messages"][-1], request["tools"][0]["function"]["name"]
    if last["role"] == "tool" and last["tool_call_id"] == "second":
        return last["content"]
    arguments = json.dumps({"action": "up"} if name == "act" else {"room": 6 + (last["role"] == "tool")})
    call = {"id": "second" if last["role"] == "tool" else "first", "type": "function"}
    call["function"] = {"name": name, "arguments": arguments}
    return completion(None, finish="tool_calls", tool_calls=[call])


def serve_the_agent(server, prompts, environment=None):
    """Through `tidegauge gateway`, into outputs/gateway."""
    command = [sys.executable, "-m", "tidegauge", "gateway", "--out=outputs/gateway", f"--token={TOKEN}"]
    command += [*server.settings, *_PRICES, "mlflow.enabled=false"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as gateway:
        try:
            url = re.search(r"http://[\d.:]+\d", gateway.stdout.readline())[0]
            for name, prompt in prompts.items():
                given = {
                    "OPENAI_BASE_URL": f"{url}/e/{name}/v1",
                    "OPENAI_API_KEY": TOKEN,
                    "TIDEGAUGE_PROMPT": prompt,
                }
                subprocess.run([sys.executable, "on_call.py"], env=given, check=True)
        finally:
            gateway.terminate()
            gateway.communicate()


def record(destination, checkout):
    environment = os.environ | {"PYTHONPATH": str(checkout)}

    def tidegauge(*arguments):
        subprocess.run([sys.executable, "-m", "tidegauge", *arguments], check=True, env=environment)

    server = Server(script)
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
        for name in SWEEPS:
            tidegauge(*run(name, server))
        tidegauge(*fork(server))
        tidegauge("analyze", "logs", "--out=outputs/imported", "--no-mlflow")
        serve_the_agent(server, {"api": "How slow is the API?", "db": "And the database?"}, environment)
        new = [sweep for sweep in Path("outputs").iterdir() if not (destination / sweep.name).exists()]
        for path in (path for sweep in new for pattern in KEPT for path in sweep.rglob(pattern)):
            copy = destination / path.relative_to("outputs")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


if __name__ == "__main__":
    record(*(Path(each).absolute() for each in sys.argv[1:]))
