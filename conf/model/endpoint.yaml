# Any server: model=endpoint/ID model.base_url=URL. The providers build on this file.
_target_: tidegauge.controllers.models.endpoint.Endpoint
provider: endpoint
id: ???
base_url: ???
api: chat # the protocol: chat (OpenAI's Chat Completions), responses (OpenAI's) or messages (Anthropic's)
api_key_env: null # the name of the variable that holds the key
temperature: null # null leaves a parameter out of the request
max_tokens: null # a low cap cuts reasoning short
max_tokens_parameter: max_tokens # or max_completion_tokens
action_format: text # or native, tool, json
reasoning_effort: null # such as low or high
thinking_budget: null # tokens, under api=messages, for models that take no effort
cache: true # under api=messages, mark prompts for the server's cache
send_seed: true
fold_system: false # put the system text in the first user message
timeout: 600 # seconds for one request
headers: {} # +model.headers.X-Team=evals
extra_body: {} # +model.extra_body.top_p=0.9
