"""A small agent with one tool (pip install openai). It imports nothing of tidegauge."""

import json
import sys

from openai import OpenAI

STOCK = {"bolt": 120, "nut": 75, "washer": 0}
ITEM = {"type": "object", "properties": {"item": {"type": "string", "enum": [*STOCK]}}, "required": ["item"]}
TOOLS = [
    {"type": "function", "function": {"name": "stock", "description": "Count an item.", "parameters": ITEM}}
]

client = OpenAI()
messages = [{"role": "user", "content": sys.argv[1]}]
while True:
    reply = (
        client.chat.completions.create(model="gpt-4o-mini", messages=messages, tools=TOOLS).choices[0].message
    )
    if not reply.tool_calls:
        print(reply.content)
        break
    messages.append(reply)
    for call in reply.tool_calls:
        count = STOCK.get(json.loads(call.function.arguments).get("item"), "Error: there is no such item.")
        messages.append({"role": "tool", "tool_call_id": call.id, "content": str(count)})
