# Knows the fix for the task `is-even` of mini_arena.
defaults: [preset, _self_]

content: |
  def is_even(n):
      return n % 2 == 0
