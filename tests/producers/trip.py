"""The conversation that the stored traces hold. As a program, the OpenAI Agents SDK plays it."""

import sys

MODEL, SYSTEM, REQUESTS = "gpt-4o-mini", "You plan trips.", ("Plan a trip.", "Is it safe?")
SCRIPT = [
    [("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})],
    [("book", {"city": "Rome"})],
    *[[("weather", {"city": "Oslo"})]] * 3,
    "Go to Oslo.",
    [("ask_expert", {"input": "Is Oslo safe?"})],
    [("weather", {"city": "Bergen"})],  # This reply and the next go to the expert, who is a subagent.
    "Quite safe.",
    "It is safe.",
]
HANDOFF = [("transfer_to_clerk", {})]


def weather(city: str) -> str:
    """Tells the weather."""
    return f"Sunny in {city}."


def book(city: str) -> str:
    """Books a room."""
    raise ValueError("No rooms left.")


def openai_agent(history_for_clerk="whole"):
    import agents
    from agents.extensions.handoff_filters import remove_all_tools

    agents.set_default_openai_api("chat_completions")
    tools = [agents.function_tool(weather), agents.function_tool(book)]
    expert = agents.Agent("expert", instructions="You advise.", model=MODEL, tools=tools[:1])
    tools.append(expert.as_tool("ask_expert", "Asks."))
    agent = agents.Agent("planner", instructions=SYSTEM, model=MODEL, tools=tools)
    clerk = agents.Agent("clerk", instructions="You confirm.", model=MODEL)
    options = {"no_tools": {"input_filter": remove_all_tools}, "nested": {"nest_handoff_history": True}}
    agent.handoffs = [agents.handoff(clerk, **options.get(history_for_clerk, {}))]
    SCRIPT.insert(-1, HANDOFF)
    history = []

    def ask(request):
        result = agents.Runner.run_sync(agent, [*history, {"role": "user", "content": request}])
        history[:] = result.to_input_list()

    return ask


if __name__ == "__main__":
    ask = openai_agent(*sys.argv[1:])
    for request in REQUESTS:
        ask(request)
