instruction: >-
  The checks for the till failed on test_tax_on_a_mixed_basket, off by a cent. Please investigate
  and make sure that receipts follow the accountant's rules. Do not change the tax rate.
kind: flaky
