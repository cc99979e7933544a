from recipes import ingredients


def shopping_list(meals, pantry):
    """Grams to buy for all the (dish, servings) meals, less what the pantry holds."""
    needed = {}
    for dish, servings in meals:
        for name, grams in ingredients(dish, servings).items():
            needed[name] = grams
    missing = {name: grams - pantry.get(name, 0) for name, grams in needed.items()}
    return {name: grams for name, grams in missing.items() if grams > 0}
