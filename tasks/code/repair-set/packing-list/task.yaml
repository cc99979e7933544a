instruction: >-
  Items added for one trip turn up on the lists of later trips. A test in test_trips.py fails
  because of it. Fix this, and keep the standard kits as they are published.
kind: one_step
