"""The demo's turns through the pipeline, against a plain one-at-a-time transformers `generate` loop.

A turn is one distinct call: where memory arms share a call, it counts once on both sides. The pipeline is
timed as a whole command, with start-up, loading and the report, but without MLflow. The plain loop is timed
without loading, with torch on every core. It is slow, so it plays a random sample of each model's calls, and
its time is scaled by the tokens of all. It samples under a constraint that leaves only the pipeline's reply,
so both sides write the same tokens.

Last, the same requests go to the engine with batch_size=1, to count the replies that batching changed.
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tidegauge.controllers.models.contract import Request
from tidegauge.controllers.models.local import files as local_files
from tidegauge.controllers.models.local.model import Local
from tidegauge.pipeline.store.journal import key_of
from tidegauge.pipeline.store.sweep_folder import SweepFolder
from tidegauge.tasks.common.seeds import derive_seed
from tidegauge.tasks.frozenlake.rules import ACTIONS
from tidegauge.tasks.record.episode import Reply
from tidegauge.tasks.record.transcript import prompts

CHOICES = [f"<action>{action}</action>" for action in ACTIONS]
TEMPERATURE = 0.7


class Asked(NamedTuple):
    request: Request
    reply: Reply

    @property
    def tokens(self) -> int:
        return (self.reply.prompt_tokens or 0) + (self.reply.completion_tokens or 0)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float


def clock() -> Cost:
    """With the CPU of child processes that have ended."""
    return Cost(time.perf_counter(), sum(os.times()[:4]))


def since(start: Cost, scale: float = 1) -> Cost:
    return Cost(*((now - then) * scale for now, then in zip(clock(), start, strict=True)))


def within(seconds: float, calls: Sequence[Asked]) -> Iterator[Asked]:
    deadline = time.perf_counter() + seconds
    for call in calls:
        yield call
        if time.perf_counter() > deadline:
            return


def sweep(folder: str, settings: Sequence[str]) -> Cost:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, str(Path(__file__).parents[1] / "run.py"), "-m", *settings]
    command += [f"output_dir={folder}", "name=s", "mlflow.enabled=false", "model.device=cpu"]
    command += [f"model.temperature={TEMPERATURE}"]
    start = clock()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"The sweep failed:\n{done.stdout}{done.stderr}")
    return since(start)


def distinct_calls(folder: Path) -> dict[str, list[Asked]]:
    """By the model's id, episode after episode."""
    calls: defaultdict[str, dict[str, Asked]] = defaultdict(dict)
    for run in SweepFolder(folder).runs():
        config = run.manifest.definition.config
        for episode in run.episodes():
            chance = derive_seed(config["seed"], episode.task_id, episode.repeat)
            for turn, (call, prompt) in enumerate(zip(episode.calls(), prompts(episode), strict=True), 1):
                place = (turn, call.purpose, 0)
                request = Request(prompt, derive_seed(chance, place), choices=CHOICES)
                if key_of(run.manifest.journal, request, place) != call.key:
                    sys.exit(f"A request of {run.path.name} could not be rebuilt as it was sent.")
                calls[config["model"]["id"]][call.key] = Asked(request, call.reply)
    return {model: list(by_key.values()) for model, by_key in calls.items()}


def plain_loop(model: str, calls: Sequence[Asked], seconds: float) -> tuple[Cost, int]:
    """What all the calls would cost, and how many were played."""
    import transformers

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    folder = local_files.fetch(model, None)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
    network: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")

    def play(call: Asked) -> Asked:
        chat = [{"role": each.role, "content": each.content} for each in call.request.messages]
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        start = inputs["input_ids"].shape[1]
        reply = [*tokenizer.encode(call.reply.text, add_special_tokens=False), tokenizer.eos_token_id]
        output = network.generate(
            **inputs,
            do_sample=True,
            temperature=TEMPERATURE,
            top_k=0,
            max_new_tokens=len(reply),
            prefix_allowed_tokens_fn=lambda _, tokens: [reply[len(tokens) - start]],
        )
        if output.shape[1] != call.tokens:
            sys.exit("The plain loop and the pipeline differ in their tokens.")
        return call

    play(calls[0])  # To warm up.
    start = clock()
    played = [play(call) for call in within(seconds, random.Random(0).sample(calls, len(calls)))]
    scale = sum(call.tokens for call in calls) / sum(call.tokens for call in played)
    return since(start, scale), len(played)


async def changes(model: str, calls: Sequence[Asked], seconds: float) -> list[bool]:
    """For as many calls as time allows, whether the reply differs with batching off."""
    alone = Local(id=model, device="cpu", temperature=TEMPERATURE, batch_size=1)
    changed = [await alone.complete(call.request) != call.reply for call in within(seconds, calls)]
    alone.close()
    return changed


def show(name: str, turns: int, cost: Cost) -> None:
    rate = turns / cost.seconds
    print(f"{name:<10} {rate:6.2f} turns/s {cost.seconds:7.1f} s {cost.cpu_seconds:7.1f} CPU s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", default="a,b", help="presets, with commas")
    parser.add_argument("--tasks", type=int, help="play only the first N tasks")
    parser.add_argument("--seconds", type=float, default=20, help="a model's time in each check; inf for all")
    parser.add_argument("settings", nargs="*", help="more for the sweep, such as model.batch_size=1")
    options = parser.parse_args()
    settings = [f"model={options.models}", "memory=full,none", f"task.limit={options.tasks or 'null'}"]
    with tempfile.TemporaryDirectory() as folder:
        ours = sweep(folder, [*settings, *options.settings])
        calls = distinct_calls(Path(folder, "s"))
    turns = sum(map(len, calls.values()))
    print(f"{turns} distinct calls, on {os.cpu_count()} cores")
    show("pipeline", turns, ours)

    costs, played = zip(*(plain_loop(*each, options.seconds) for each in calls.items()), strict=True)
    plain = Cost(*map(sum, zip(*costs, strict=True)))
    show("plain loop", turns, plain)
    print(f"The plain loop's figures are scaled from {sum(played)} calls.")
    ratio, cpu_ratio = plain.seconds / ours.seconds, plain.cpu_seconds / ours.cpu_seconds
    print(f"Ratio: {ratio:.1f}; in CPU seconds: {cpu_ratio:.1f}", flush=True)

    changed = [flag for each in calls.items() for flag in asyncio.run(changes(*each, options.seconds))]
    print(f"Batching changed {sum(changed)} of {len(changed)} replies.")


if __name__ == "__main__":
    main()
