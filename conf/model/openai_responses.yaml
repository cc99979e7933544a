# OpenAI's Responses, which carries reasoning from one tool call to the next: model=openai_responses/ID.
defaults: [openai, _self_]

api: responses
