instruction: >-
  A run of test_enrolment.py failed because Ada was missing from the class list. Enrolment opens
  next week, and we need to know that places go to the right people. Keep the studio's priority
  rules as they are.
kind: flaky
