"""One conversation as each of several formats logs it. Each function gives the file's content."""

import json
from itertools import pairwise

from tests.pipeline.importers.formats.test_traces import span
from tidegauge.controllers.models.codecs import CODECS
from tidegauge.controllers.models.codecs.contract import Parameters
from tidegauge.controllers.models.contract import Request


def exchanges(messages):
    """Each reply, between all that came before it and its answers."""
    starts = [place for place, each in enumerate(messages) if each.role == "assistant"]
    for start, end in pairwise([*starts, len(messages)]):
        yield messages[:start], messages[start], messages[start + 1 : end]


def chat(messages):
    return CODECS["chat"].write_request(Request(messages, 0), Parameters(model="m"))["messages"]


def trace(messages, reason="stop"):
    spans, name = [], messages[0].content
    for n, (prompt, reply, answers) in enumerate(exchanges(messages)):
        said = {"gen_ai.input.messages": chat(prompt), "gen_ai.output.messages": chat([reply])}
        said = {key: json.dumps(value) for key, value in said.items()}
        said |= {"gen_ai.operation.name": "chat", "gen_ai.response.finish_reasons": json.dumps([reason])}
        spans.append(span(f"chat {n}", 10 * n, 10 * n + 1, said, trace=name))
        for call, result in zip(reply.tool_calls, answers, strict=False):
            ran = {"name": call.name, "call.id": call.id, "call.result": result.content}
            ran = {f"gen_ai.tool.{key}": value for key, value in ran.items()}
            spans.append(span(call.id, 10 * n + 2, 10 * n + 3, ran, trace=name))
    return {"resourceSpans": [{"scopeSpans": spans}]}


def inspect(messages, reason="stop", score=None):
    def logged(message):
        calls = [
            {"id": call.id, "function": call.name, "arguments": json.loads(call.arguments)}
            for call in message.tool_calls
        ]
        return {
            "role": message.role,
            "content": message.content,
            "tool_calls": calls,
            "tool_call_id": message.call_id,
        }

    events = []
    for prompt, reply, answers in exchanges(messages):
        choices = [{"message": logged(reply), "stop_reason": reason}]
        output = {"choices": choices, "usage": {"total_tokens": 110, "output_tokens": 10}}
        events.append({"event": "model", "input": [*map(logged, prompt)], "output": output})
        events += (
            {"event": "tool", "id": each.call_id, "result": each.content} for each in answers if each.call_id
        )
    scores = score and {"outcome": {"value": score}}
    sample = {
        "id": messages[0].content,
        "messages": [*map(logged, messages)],
        "events": events,
        "scores": scores,
    }
    return {"version": 2, "status": "success", "eval": {}, "samples": [sample]}


def atif(messages, reason="stop"):
    steps = [{"source": "user", "message": messages[0].content}]
    for _, reply, answers in exchanges(messages):
        step = {"source": "agent", "message": reply.content, "extra": {"finish_reason": reason}}
        calls = [
            {"tool_call_id": call.id, "function_name": call.name, "arguments": json.loads(call.arguments)}
            for call in reply.tool_calls
        ]
        results = [{"source_call_id": each.call_id, "content": each.content} for each in answers if calls]
        steps.append(step | {"tool_calls": calls, "observation": {"results": results}})
        steps += ({"source": "user", "message": each.content} for each in answers if not calls)
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "some"}, "steps": steps}
