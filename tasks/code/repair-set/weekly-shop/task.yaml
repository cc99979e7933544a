instruction: >-
  The shopping list came up short on flour in a week with both bread and pancakes. test_shopping.py
  shows the case. Please get it passing without editing the recipes.
kind: one_step
