instruction: add(a, b) should return the sum of a and b.
kind: one_step
