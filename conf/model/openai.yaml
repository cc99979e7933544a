# OpenAI's Chat Completions, whose reasoning models refuse `max_tokens`.
defaults: [endpoint, _self_]

provider: openai
base_url: ${oc.env:OPENAI_BASE_URL,https://api.openai.com/v1}
api_key_env: OPENAI_API_KEY
max_tokens_parameter: max_completion_tokens
