"""A chat-completions server that answers at once, and always the same. It is no model.

It walks into the edge of a lake, so every episode lasts its whole horizon. It prints its port.
"""

import json
import socket

from aiohttp import web

REPLY = json.dumps(
    {
        "model": "instant",
        "choices": [{"finish_reason": "stop", "message": {"content": "<action>up</action>"}}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 7},
    }
).encode()


async def complete(request: web.Request) -> web.Response:
    await request.read()
    return web.Response(body=REPLY, content_type="application/json")


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", complete)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)
