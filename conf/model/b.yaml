# A second one.
defaults: [hf, _self_]
id: HuggingFaceTB/SmolLM2-360M-Instruct
action_format: choice
temperature: 0.7
