"""An agent on the OpenAI Agents SDK (pip install openai-agents). It imports nothing of tidegauge."""

import asyncio
import os

from agents import Agent, ModelSettings, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp


async def main():
    set_tracing_disabled(True)
    async with MCPServerStreamableHttp({"url": os.environ["TIDEGAUGE_MCP_URL"]}) as tools:
        agent = Agent(
            name="Walker",
            instructions="You play a game. Make one move at a time, with your tool.",
            mcp_servers=[tools],
            # A small model would otherwise answer in words, which ends the run.
            model_settings=ModelSettings(tool_choice="required", parallel_tool_calls=False),
            reset_tool_choice=False,
        )
        result = await Runner.run(agent, os.environ["TIDEGAUGE_PROMPT"], max_turns=100)
        print(result.final_output)


asyncio.run(main())
