instruction: >-
  The mailing to members has crashed since the office wrote a greeting with two fields on one line.
  Make test_letters.py pass. The office's templates cannot be changed, and an unknown field must
  still raise KeyError.
kind: one_step
