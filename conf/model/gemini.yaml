# Gemini, which refuses seeds.
defaults: [endpoint, _self_]

provider: gemini
base_url: https://generativelanguage.googleapis.com/v1beta/openai
api_key_env: GEMINI_API_KEY
send_seed: false
