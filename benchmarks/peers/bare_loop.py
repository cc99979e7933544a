"""The floor: an aiohttp loop with full history that plays no game and stores nothing."""

import asyncio
import json
import sys

import aiohttp


async def main(url: str, episodes: int, turns: int, concurrency: int, system: str, observation: str) -> None:
    waiting = iter(range(episodes))

    async def play() -> None:
        for _ in waiting:
            messages = [{"role": "system", "content": system}]
            for _ in range(turns):
                messages.append({"role": "user", "content": observation})
                body = {"model": "scripted", "messages": messages}
                async with session.post(f"{url}/chat/completions", json=body) as response:
                    said = (await response.json())["choices"][0]["message"]["content"]
                if "give_up" in said:
                    break
                messages.append({"role": "assistant", "content": said})

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(play() for _ in range(concurrency)))


asyncio.run(main(**json.loads(sys.argv[1])))
