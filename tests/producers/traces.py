"""Plays one script through an instrumented framework, and writes its traces to `produced/`.

    python tests/producers/traces.py NAME      # one of PRODUCERS, below

It ran with pydantic-ai 2.84.0, openai-agents 0.30.0, langgraph 1.3.6, mlflow 3.19.0, langfuse 5.3.0,
openinference-instrumentation-openai-agents 2.6.0, -langchain 0.1.90 and -openai 0.1.81,
and opentelemetry-instrumentation-openai and -openai-agents (OpenLLMetry) 0.62.4. `openllmetry_indexed` and
`openai_logs` ran with OpenLLMetry 0.47.5, opentelemetry-instrumentation-openai-v2 2.3b0, opentelemetry-sdk
1.39.1 and openai 1. Use an empty HOME, and set MLFLOW_DISABLE_TELEMETRY=true.
"""

import asyncio
import base64
import getpass
import gzip
import json
import os
import re
import socket
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from trip import MODEL, REQUESTS, SCRIPT, SYSTEM, book, openai_agent, weather

PRODUCED = Path(__file__).parents[1] / "pipeline" / "importers" / "produced"


class ScriptedServer(BaseHTTPRequestHandler):
    """Reply n reports 100 n prompt tokens, 10 n of them cached, and n completion tokens."""

    served = 0

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        n = ScriptedServer.served = ScriptedServer.served + 1
        reply = SCRIPT[n - 1]
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
        for i, (name, arguments) in enumerate([] if isinstance(reply, str) else reply):
            function = {"name": name, "arguments": json.dumps(arguments)}
            call = {"id": f"call_{n}_{i}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        finish = "stop" if message["content"] else "tool_calls"
        choice = {"index": 0, "message": message, "finish_reason": finish}
        usage = {"prompt_tokens": 100 * n, "completion_tokens": n, "total_tokens": 101 * n}
        usage["prompt_tokens_details"] = {"cached_tokens": 10 * n}
        body = {"id": f"chatcmpl-{n}", "object": "chat.completion", "created": 1, "model": MODEL}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**body, "choices": [choice], "usage": usage}).encode())

    def log_message(self, *_):
        pass


def converse(ask):
    """Each request is a trace, under the application's own span."""
    for request in REQUESTS:
        labels = {"session.id": "chat-1", "app.task": "trip", "app.passed": request == REQUESTS[-1]}
        with trace.get_tracer("app").start_as_current_span("request", attributes=labels):
            ask(request)


def pydantic_agent(content=True):
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.models.instrumented import InstrumentationSettings

    Agent.instrument_all(InstrumentationSettings(include_content=content))
    expert = Agent(f"openai-chat:{MODEL}", name="expert", instructions="You advise.", tools=[weather])
    agent = Agent(f"openai-chat:{MODEL}", name="planner", instructions=SYSTEM, tools=[weather])
    history = []

    @agent.tool_plain
    def book(city: str) -> str:
        raise ModelRetry("No rooms left.")

    @agent.tool_plain
    async def ask_expert(input: str) -> str:
        return (await expert.run(input)).output

    return lambda request: history.extend(agent.run_sync(request, message_history=history).new_messages())


def langgraph_agent():
    from langchain_openai import ChatOpenAI
    from langgraph.prebuilt import ToolNode, create_react_agent

    expert = create_react_agent(ChatOpenAI(model=MODEL), [weather], prompt="You advise.")

    def ask_expert(input: str) -> str:
        """Asks."""
        return expert.invoke({"messages": [("user", input)]})["messages"][-1].content

    tools = ToolNode([weather, book, ask_expert], handle_tool_errors="No rooms left.")
    agent, history = create_react_agent(ChatOpenAI(model=MODEL), tools, prompt=SYSTEM), []

    def ask(request):
        history[:] = agent.invoke({"messages": [*history, ("user", request)]})["messages"]

    return ask


def plain_agent(traced=lambda tool: tool, system=SYSTEM):
    """A loop around the OpenAI client. Unless its tools are traced, it has no subagent."""
    import openai

    client, history = openai.OpenAI(), [{"role": "system", "content": system}]

    def ask_expert(input):
        return plain_agent(traced, "You advise.")(input) if len(SCRIPT) == 10 else "Quite safe."

    tools = {tool.__name__: traced(tool) for tool in (weather, book, ask_expert)}
    if tools["book"] is book:
        del SCRIPT[7:9]

    def ask(request):
        history.append({"role": "user", "content": request})
        while True:
            reply = client.chat.completions.create(model=MODEL, messages=list(history)).choices[0].message
            history.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                try:
                    result = tools[call.function.name](**json.loads(call.function.arguments))
                except ValueError as error:
                    result = f"Error: {error}"
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return ask


def instrument(module, name, **options):
    getattr(__import__(module, fromlist=[name]), name)().instrument(skip_dep_check=True, **options)


def pydantic_ai():
    converse(pydantic_agent())


def pydantic_ai_no_content():
    converse(pydantic_agent(content=False))


def pydantic_ai_twice():
    instrument("openinference.instrumentation.openai", "OpenAIInstrumentor")
    converse(pydantic_agent())


def openai_agents():
    # This replaces the framework's own exporter.
    instrument("openinference.instrumentation.openai_agents", "OpenAIAgentsInstrumentor")
    converse(openai_agent())


def openai_agents_no_content():
    os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
    openai_agents()


def openai_agents_openllmetry():
    import agents

    agents.set_trace_processors([])
    instrument("opentelemetry.instrumentation.openai_agents", "OpenAIAgentsInstrumentor")
    instrument("opentelemetry.instrumentation.openai", "OpenAIInstrumentor")
    converse(openai_agent())


def langgraph():
    instrument("openinference.instrumentation.langchain", "LangChainInstrumentor")
    converse(langgraph_agent())


def langgraph_twice():
    instrument("opentelemetry.instrumentation.openai", "OpenAIInstrumentor")
    langgraph()


def openllmetry_indexed():
    instrument("opentelemetry.instrumentation.openai", "OpenAIInstrumentor")
    converse(plain_agent())


def openai_logs():
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
    provider = LoggerProvider()
    provider.add_log_record_processor(SimpleLogRecordProcessor(LOGS))
    instrument("opentelemetry.instrumentation.openai_v2", "OpenAIInstrumentor", logger_provider=provider)
    converse(plain_agent())


def langfuse_sdk():
    import langfuse.openai

    address = os.environ["OPENAI_BASE_URL"]
    langfuse.Langfuse(public_key="p", secret_key="s", base_url=address, span_exporter=InMemorySpanExporter())
    ask = langfuse.observe(plain_agent(langfuse.observe(as_type="tool")))
    for request in REQUESTS:
        with langfuse.propagate_attributes(session_id="chat-1", metadata={"task": "trip"}):
            ask(request)


def with_mlflow(flavour, agent):
    import mlflow

    os.chdir(tempfile.mkdtemp())
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    getattr(mlflow, flavour).autolog()
    ask = agent()
    for request in REQUESTS:
        with mlflow.start_span("request") as span:
            mlflow.update_current_trace(tags={"task": "trip"}, metadata={"mlflow.trace.session": "chat-1"})
            ask(request)
        mlflow.flush_trace_async_logging()
        mlflow.log_feedback(trace_id=span.trace_id, name="passed", value=request == REQUESTS[-1])
    return [each.to_json() for each in mlflow.search_traces(return_type="list")]


def mlflow_openai():
    import mlflow

    return with_mlflow("openai", lambda: plain_agent(mlflow.trace(span_type="TOOL")))


def mlflow_langgraph():
    return with_mlflow("langchain", langgraph_agent)


def otlp(message):
    """As the Collector's file exporter writes it: ids in hexadecimal, and enums as numbers."""
    text = json.dumps(MessageToDict(message, use_integers_for_enums=True))
    return re.sub(r'((?:trace|[sS]pan)Id": ")([^"]+)', lambda m: m[1] + base64.b64decode(m[2]).hex(), text)


def scrubbed(text):
    """Without stack traces, and the paths and names of the machine."""
    text = re.sub(r'Traceback \(most recent call last\):(?:[^"\\]|\\.)*', "Traceback", text)
    for place in (Path(__file__).parents[2], sys.prefix, Path.cwd()):
        text = text.replace(str(place), "")
    text = re.sub(r'("mlflow\.source\.git\.\w+": ")[^"]*', r"\1", text)
    return text.replace(socket.gethostname(), "host").replace(f'"{getpass.getuser()}"', '"user"')


PRODUCERS = [
    *(pydantic_ai, pydantic_ai_no_content, pydantic_ai_twice, openai_agents, openai_agents_no_content),
    *(langgraph, langgraph_twice, openllmetry_indexed, openai_logs, langfuse_sdk),
    *(openai_agents_openllmetry, mlflow_openai, mlflow_langgraph),
]
SPANS, LOGS = InMemorySpanExporter(), InMemoryLogRecordExporter()

if __name__ == "__main__":
    name = sys.argv[1]
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedServer)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ.update(OPENAI_BASE_URL=f"http://127.0.0.1:{server.server_port}/v1", OPENAI_API_KEY="none")
    asyncio.set_event_loop(asyncio.new_event_loop())
    folder = "mlflow" if name.startswith("mlflow") else "otel"
    if folder == "otel":
        trace.set_tracer_provider(TracerProvider())
        trace.get_tracer_provider().add_span_processor(SimpleSpanProcessor(SPANS))
    lines = {producer.__name__: producer for producer in PRODUCERS}[name]() or []
    assert ScriptedServer.served == len(SCRIPT)
    spans, logs = SPANS.get_finished_spans(), LOGS.get_finished_logs()
    lines += [otlp(encode_spans(spans[start : start + 8])) for start in range(0, len(spans), 8)]
    lines += [otlp(encode_logs(logs))] if logs else []
    target = PRODUCED / folder / f"{name.removeprefix('mlflow_')}.jsonl.gz"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(gzip.compress(scrubbed("\n".join(lines) + "\n").encode(), mtime=0))
