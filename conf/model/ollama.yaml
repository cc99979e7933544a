# Ollama, which cuts long prompts silently unless you raise `OLLAMA_CONTEXT_LENGTH`.
defaults: [endpoint, _self_]

provider: ollama
base_url: http://127.0.0.1:11434/v1
