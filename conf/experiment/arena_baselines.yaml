# @package _global_
# The floor and the ceiling of `code_repair`. No model is called.
defaults:
  - override /task: code_repair

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      controller: finish_at_once,give_up_at_once,oracle
