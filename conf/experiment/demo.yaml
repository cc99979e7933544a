# @package _global_
# Both small models, with and without memory, beside the two kinds of random play.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      controller: llm,random,random_safe
      model: a,b
      memory: full,none
