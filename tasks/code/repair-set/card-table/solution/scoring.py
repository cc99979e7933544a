def score(hand):
    """A hand is worth its two highest cards, doubled if they are a pair."""
    first, second = sorted(hand)[-2:]
    total = first + second
    return 2 * total if first == second else total
