instruction: >-
  test_standard_loan in test_loans.py failed with a loan that ran longer than ten days. Look into
  it, and see that borrowers are given the right due dates. The opening days and the late fee are
  not ours to change.
kind: flaky
