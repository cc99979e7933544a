# DeepSeek, whose API has no seed.
defaults: [endpoint, _self_]

provider: deepseek
base_url: https://api.deepseek.com/v1
api_key_env: DEEPSEEK_API_KEY
send_seed: false
