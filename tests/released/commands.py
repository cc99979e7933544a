"""The commands that stored the sweeps in `version_1/`, from a copy of `project/`.

To add the sweeps of a new format version, check out the commit that releases it and run
`python -m tests.released.commands tests/released/version_N`. Stored sweeps are never recorded again.
"""

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.server import Server, completion, wander

PROJECT = Path(__file__).with_name("project")
KEPT = ("results.csv", "run.json", "config.yaml", "*.jsonl")

_LAKES = ["task=frozenlake", "task.limit=2", "task.max_size=4", "task.min_size=4", "max_turns=7"]
_PRICES = ["model.input_price=2", "model.output_price=8"]
_MEMORIES = "full,none,window,summary,importance,forget"
_REMEDIES = "none,loop_breaker,failure_summary,reflect,checkpoints,hints,loop_breaker+reflect"
SWEEPS = {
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


def run(name, server):
    return ["run", "-m", *server.settings, *SWEEPS[name], f"name={name}", "n_jobs=1", "mlflow.enabled=false"]


def fork(server):
    [full] = Path("outputs/memories/runs").glob("*-full-*")
    return ["fork", str(full), "--at=2", "memory=none", "name=fork", f"model.base_url={server.url}"]


def script(request):
    """Wanders on lakes, in the format that was asked for, and repairs the first code task."""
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


def record(destination):
    def tidegauge(*arguments):
        subprocess.run([sys.executable, "-m", "tidegauge", *arguments], check=True)

    server = Server(script)
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
        for name in SWEEPS:
            tidegauge(*run(name, server))
        tidegauge(*fork(server))
        tidegauge("analyze", "logs", "--out=outputs/imported", "--no-mlflow")
        for path in (path for pattern in KEPT for path in Path("outputs").rglob(pattern)):
            copy = destination / path.relative_to("outputs")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


if __name__ == "__main__":
    record(Path(sys.argv[1]).absolute())
