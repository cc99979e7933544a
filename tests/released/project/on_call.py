"""An outside agent that states the date, and whose tool reports a duration. It must never change."""

import json
import os
import time
import urllib.request


def post(url, body):
    headers = {"content-type": "application/json", "authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def mcp(method, **parameters):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    return post(os.environ["TIDEGAUGE_MCP_URL"], message)["result"]


def use(name, arguments):
    if name == "latency":
        return "p99 = 12.50 ms"
    return mcp("tools/call", name=name, arguments=arguments)["content"][0]["text"]


offered = mcp("tools/list")["tools"] if "TIDEGAUGE_MCP_URL" in os.environ else []
names = [tool["name"] for tool in offered] or ["latency"]
tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names]
messages = [
    {"role": "system", "content": f"You are on call. Today is {time.strftime('%Y-%m-%d')}."},
    {"role": "user", "content": os.environ["TIDEGAUGE_PROMPT"]},
]
while True:
    request = {"model": "its-own", "messages": messages, "tools": tools}
    reply = post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", request)["choices"][0]["message"]
    messages.append(reply)
    for call in reply.get("tool_calls") or ():
        result = use(call["function"]["name"], json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    if not reply.get("tool_calls"):
        print(reply["content"])
        break
