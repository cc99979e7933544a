# The default: a small local model, and yours to edit.
defaults: [hf, _self_]
id: HuggingFaceTB/SmolLM2-135M-Instruct
action_format: choice
temperature: 0.7
