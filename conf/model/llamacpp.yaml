# llama.cpp's server, which answers to any ID. Start it with `--port 8080`.
defaults: [endpoint, _self_]

provider: llamacpp
base_url: http://127.0.0.1:8080/v1
