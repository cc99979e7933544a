instruction: >-
  Reception cannot book a guest into a room on the day that the previous guest leaves. The diary
  should accept every stay that the house rules in the README allow, and test_diary.py should pass.
  Double bookings must still be refused.
kind: one_step
