# mini-swe-agent, on code tasks. The sweep's budgets take the place of its own limit on cost.
defaults: [command, _self_]

install: pip install mini-swe-agent
command: [mini, --yolo, --exit-immediately, --cost-limit=0, "--model=openai/{model}", "--task={prompt}"]
env:
  MSWEA_CONFIGURED: "true"
  MSWEA_COST_TRACKING: ignore_errors
  LITELLM_LOCAL_MODEL_COST_MAP: "True"
version_arguments: [--help]
mcp_arguments: null
sandboxed: true
