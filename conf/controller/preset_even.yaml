# Does the same for the task `is-even`.
defaults: [preset, _self_]

content: |
  def is_even(n):
      return n % 2 == 0
