# Yours to edit. As shipped: a small local model that needs no key and no server.
defaults: [hf, _self_]
id: HuggingFaceTB/SmolLM2-135M-Instruct
action_format: choice
temperature: 0.7
