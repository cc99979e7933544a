KITS = {
    "beach": ["towel", "sun cream"],
    "city": ["map", "umbrella"],
    "hike": ["boots", "map", "flask"],
}


def kit(name):
    """The standard items for a kind of trip."""
    return list(KITS[name])
