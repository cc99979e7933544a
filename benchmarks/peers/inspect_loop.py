"""The bare loop's conversation under Inspect AI, with the settings that cost it least."""

import json
import sys
from tempfile import TemporaryDirectory

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.solver import solver
from openai import DefaultAioHttpClient


def main(url: str, episodes: int, turns: int, concurrency: int, system: str, observation: str) -> None:
    @solver
    def play():
        async def solve(state, generate):
            for _ in range(turns):
                state.messages.append(ChatMessageUser(content=observation))
                state = await generate(state)
                if "give_up" in state.output.completion:
                    break
            return state

        return solve

    samples = [Sample(input=[ChatMessageSystem(content=system)]) for _ in range(episodes)]
    model = get_model(
        "openai-api/local/scripted", base_url=url, api_key="none", http_client=DefaultAioHttpClient()
    )
    with TemporaryDirectory() as folder:
        [log] = eval(
            Task(dataset=samples, solver=play()),
            model=model,
            max_connections=concurrency,
            max_samples=concurrency,
            log_dir=folder,
            display="none",
            log_realtime=False,
            log_model_api=False,
            ctl_server=False,
            score_display=False,
        )
    if log.status != "success":
        sys.exit(f"Inspect failed: {log.error}")


main(**json.loads(sys.argv[1]))
