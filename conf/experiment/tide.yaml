# @package _global_
# The protocol of TIDE (arXiv 2602.02196), at its horizons. Add `model`, `ALFWORLD_DATA` and `WEBSHOP_DATA`.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: blocksworld,frozenlake,sudoku,alfworld,webshop
      memory: full,none
      model.temperature: 0.7
      controller.show_budget: true
      task.corrections: false
