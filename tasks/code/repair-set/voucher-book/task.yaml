instruction: >-
  test_issued_voucher_is_listed failed before the release: the code in the list was not the one that
  the test expected. Please deal with it. Vouchers that customers already hold must keep working as
  documented.
kind: flaky
