# OpenAI's Responses, which carries reasoning from one tool call to the next.
defaults: [openai, _self_]

api: responses
