# Anthropic's own protocol, which has prompt caching and thinking.
defaults: [anthropic, _self_]

api: messages
