# Azure OpenAI, by its v1 routes: model=azure/DEPLOYMENT.
defaults: [endpoint, _self_]

provider: azure
base_url: ${oc.env:AZURE_OPENAI_ENDPOINT} # https://RESOURCE.openai.azure.com
api_key_env: AZURE_OPENAI_API_KEY
max_tokens_parameter: max_completion_tokens # reasoning models refuse max_tokens
