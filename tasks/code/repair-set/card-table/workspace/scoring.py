def score(hand):
    """A hand is worth its two highest cards, doubled if they are a pair."""
    hand.sort()
    first, second = hand.pop(), hand.pop()
    total = first + second
    return 2 * total if first == second else total
