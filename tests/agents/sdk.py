"""An agent on the official SDKs. It plays in the protocol that its argument names, streamed and then not."""

import json
import os
import sys
from itertools import cycle

from plain import lookup

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}
streaming = cycle([True, False])
history = [{"role": "user", "content": os.environ["TIDEGAUGE_PROMPT"]}]


def chat():
    import openai

    api = openai.OpenAI().chat.completions
    tools = [{"type": "function", "function": {"name": "lookup", "parameters": SCHEMA, "strict": True}}]
    while True:
        request = {"model": "its-own", "messages": history, "tools": tools, "temperature": 0.3}
        if next(streaming):
            with api.stream(**request, stream_options={"include_usage": True}) as stream:
                reply = stream.get_final_completion()
        else:
            reply = api.create(**request)
        assert reply.usage.prompt_tokens == 100
        if not (message := reply.choices[0].message).tool_calls:
            return message.content
        history.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = lookup(**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def responses():
    import openai

    api = openai.OpenAI().responses
    tools = [{"type": "function", "name": "lookup", "parameters": SCHEMA}]
    request = {"model": "its-own", "input": history, "tools": tools, "temperature": 0.3}
    while True:
        if next(streaming):
            with api.stream(**request) as stream:
                reply = stream.get_final_response()
        else:
            reply = api.create(**request)
        assert reply.usage.input_tokens == 100
        if not (calls := [item for item in reply.output if item.type == "function_call"]):
            return reply.output_text
        request["previous_response_id"] = reply.id
        request["input"] = [
            {
                "type": "function_call_output",
                "call_id": call.call_id,
                "output": lookup(**json.loads(call.arguments)),
            }
            for call in calls
        ]


def messages():
    import anthropic

    api = anthropic.Anthropic().messages
    request = {"model": "its-own", "messages": history, "tools": [{"name": "lookup", "input_schema": SCHEMA}]}
    request |= {"max_tokens": 500, "extra_body": {"temperature": 0.3}}
    while True:
        if next(streaming):
            with api.stream(**request) as stream:
                reply = stream.get_final_message()
        else:
            reply = api.create(**request)
        assert (reply.usage.input_tokens, reply.usage.output_tokens) == (100, 10)
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": c.id, "content": lookup(**c.input)} for c in calls]
        history.extend(
            [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
        )


print({"chat": chat, "responses": responses, "messages": messages}[sys.argv[1]]())
