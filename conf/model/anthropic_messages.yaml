# Anthropic's own protocol, which has prompt caching and thinking: model=anthropic_messages/ID.
defaults: [anthropic, _self_]

api: messages
