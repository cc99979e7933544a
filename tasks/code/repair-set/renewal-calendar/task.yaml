instruction: >-
  The renewal job crashes for a subscription that started on 31 March. Get test_plans.py passing, so
  that renewals follow the rule in the README. Keep the function signatures as they are.
kind: one_step
