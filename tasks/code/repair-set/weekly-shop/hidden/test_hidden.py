import unittest

from shopping import shopping_list


class ShoppingTest(unittest.TestCase):
    def test_pantry_is_used_first(self):
        self.assertEqual(shopping_list([("bread", 2)], {"flour": 40, "yeast": 9}), {"flour": 200})

    def test_shared_ingredient(self):
        self.assertEqual(shopping_list([("bread", 2), ("pancakes", 1)], {})["flour"], 300)

    def test_same_dish_twice(self):
        self.assertEqual(shopping_list([("porridge", 1)] * 2, {"milk": 250}), {"oats": 100, "milk": 150})

    def test_no_meals(self):
        self.assertEqual(shopping_list([], {"oats": 5}), {})
