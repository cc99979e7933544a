# @package _global_
# A supervisor beside its two reference arms. Add `model` and `worker`.
defaults:
  - override /task: code_repair

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      controller: supervisor,no_control,fixed_control
