def draw(house, chores, rng):
    """The chores of each housemate who is at home."""
    present = house.at_home()
    if not present:
        raise ValueError("nobody is at home")
    rota = {name: [] for name in present}
    for chore in chores:
        rota[rng.choice(present)].append(chore)
    return rota
