# @package _global_
# Three scripts on two one-line tasks. No model is called.
defaults:
  - override /task: mini_arena

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      controller: preset,preset_even,runaway
