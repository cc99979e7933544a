instruction: >-
  The printed catalogue files "The Salt Road" under T, and a test in test_catalogue.py fails. Titles
  must be filed as the README describes, and still be printed exactly as they were entered.
kind: one_step
