# opencode. It asks for no permission, since it runs in the sandbox.
defaults: [command, _self_]

install: npm install -g opencode-ai
command: [opencode, run, "--model=tidegauge/{model}", --, "{prompt}"]
env:
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
  OPENCODE_CONFIG_CONTENT: >-
    {"permission": {"*": "allow", "webfetch": "deny"},
    "provider": {"tidegauge": {"npm": "@ai-sdk/openai-compatible", "models": {"{model}": {}},
    "options": {"baseURL": "{url}", "apiKey": "{env:OPENAI_API_KEY}"}}},
    "mcp": {"env": {"type": "remote", "url": "{mcp_url}", "enabled": {has_mcp}}}}
version_arguments: [--version]
sandboxed: true
