instruction: In our card game the second round sometimes crashes in the dealer with "pop from empty list".
  A full deck should last through any number of rounds, because played cards are shuffled back in. Please
  fix the game so that it plays as documented.
kind: misleading
