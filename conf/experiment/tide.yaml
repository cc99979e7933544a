# @package _global_
# The protocol of TIDE (arXiv 2602.02196). Add model=..., and set ALFWORLD_DATA and WEBSHOP_DATA.
# Each task set's own horizon is the paper's.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: blocksworld,frozenlake,sudoku,alfworld,webshop
      memory: full,none
      model.temperature: 0.7
      controller.show_budget: true
      task.corrections: false
