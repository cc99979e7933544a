# Anthropic's compatibility layer, which ignores seeds and JSON schemas.
defaults: [endpoint, _self_]

provider: anthropic
base_url: https://api.anthropic.com/v1
api_key_env: ANTHROPIC_API_KEY
send_seed: false
