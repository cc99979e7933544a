# Azure OpenAI's v1 routes. The ID is your deployment's name.
defaults: [endpoint, _self_]

provider: azure
base_url: ${oc.env:AZURE_OPENAI_ENDPOINT}
api_key_env: AZURE_OPENAI_API_KEY
max_tokens_parameter: max_completion_tokens
