instruction: >-
  A customer who ordered exactly ten notebooks was charged the full price, and test_basket.py fails
  on that order. Make the totals agree with the published volume discounts. Do not change the
  published rates.
kind: one_step
