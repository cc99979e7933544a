instruction: >-
  A driver who left the car for a long weekend paid for only two hours, and test_meter.py has a
  failing case like it. Charges must follow the posted tariff. The tariff itself was set by the
  council and must not change.
kind: one_step
