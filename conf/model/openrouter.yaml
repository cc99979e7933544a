# OpenRouter.
defaults: [endpoint, _self_]

provider: openrouter
base_url: https://openrouter.ai/api/v1
api_key_env: OPENROUTER_API_KEY
