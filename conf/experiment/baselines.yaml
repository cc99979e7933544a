# @package _global_
# The floor and the ceiling of the three puzzle sets. No model is called.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      task: frozenlake,blocksworld,sudoku
      controller: random,oracle
