# @package _global_
# How much history helps.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      memory: none,window,full
      memory.window: 1,2,3,5,10
