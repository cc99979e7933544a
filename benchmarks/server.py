"""A chat-completions server that always answers the same, after a set latency. It is no model.

It walks into the edge of a lake, so an episode lasts its whole horizon, unless the server is told to give up
on a share of the requests. It prints its port. GET /stats tells what it saw since the last such request.
"""

import argparse
import asyncio
import json
import socket
import time
from random import Random

from aiohttp import web


def reply(action: str) -> bytes:
    message = {"role": "assistant", "content": f"<action>{action}</action>"}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
    body = {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted"}
    return json.dumps(body | {"choices": [choice], "usage": usage}).encode()


class Server:
    def __init__(self, latency: float, give_up: float) -> None:
        self.latency, self.give_up = latency, give_up
        self.up, self.stop = reply("up"), reply("give_up")
        self.reset()

    def reset(self) -> None:
        self.luck = Random(0)
        self.seen = {"requests": 0, "first": None, "last": None}

    async def complete(self, request: web.Request) -> web.Response:
        self.seen["first"] = self.seen["first"] or time.time()
        await request.read()
        if self.latency:
            await asyncio.sleep(self.latency)
        self.seen["requests"] += 1
        self.seen["last"] = time.time()
        body = self.stop if self.luck.random() < self.give_up else self.up
        return web.Response(body=body, content_type="application/json")

    async def stats(self, _: web.Request) -> web.Response:
        seen = self.seen
        self.reset()
        return web.json_response(seen)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0)
    parser.add_argument("--give-up", type=float, default=0)
    server = Server(**vars(parser.parse_args()))
    app = web.Application(client_max_size=2**26)
    app.add_routes([web.post("/v1/chat/completions", server.complete), web.get("/stats", server.stats)])
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None, backlog=1024)
