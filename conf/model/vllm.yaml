# vLLM.
defaults: [endpoint, _self_]

provider: vllm
base_url: http://127.0.0.1:8000/v1
