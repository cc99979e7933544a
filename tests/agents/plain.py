"""An agent with the standard library alone, which starts in a fraction of the time that an SDK takes."""

import json
import os
import subprocess
import urllib.request


def post(url, body, key=None):
    headers = {
        "content-type": "application/json",
        "authorization": f"Bearer {key or os.environ['OPENAI_API_KEY']}",
    }
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


def ask(messages, tools=()):
    offered = [
        {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in tools
    ]
    body = {"model": "its-own", "messages": messages} | ({"tools": offered} if tools else {})
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)["choices"][0]["message"]


def mcp(method, **parameters):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    return post(os.environ["TIDEGAUGE_MCP_URL"], message, key="none")["result"]


def lookup(n):
    return f"entry {n} " + "." * 200


def bash(command):
    ran = subprocess.run(command, shell=True, capture_output=True, text=True)
    return f"Exit code {ran.returncode}\n{ran.stdout}{ran.stderr}"


def through_mcp(name):
    return lambda **arguments: mcp("tools/call", name=name, arguments=arguments)["content"][0]["text"]


def play(tools, prompt=None, system="You are a test."):
    task = prompt or os.environ["TIDEGAUGE_PROMPT"]
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    while (reply := ask(messages, tools)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return reply["content"]


if __name__ == "__main__":
    offered = {tool["name"]: through_mcp(tool["name"]) for tool in mcp("tools/list")["tools"]}
    print(play(offered or {"lookup": lookup, "bash": bash}))
