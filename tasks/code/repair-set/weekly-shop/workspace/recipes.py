"""Ingredients in grams for one serving."""

RECIPES = {
    "bread": {"flour": 120, "yeast": 2},
    "pancakes": {"flour": 60, "milk": 150},
    "porridge": {"oats": 50, "milk": 200},
}


def ingredients(dish, servings):
    return {name: grams * servings for name, grams in RECIPES[dish].items()}
