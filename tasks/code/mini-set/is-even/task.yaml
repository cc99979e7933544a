instruction: is_even(n) should say whether n is even.
kind: one_step
