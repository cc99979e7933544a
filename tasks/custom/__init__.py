"""Task sets made of what a user has: cases, functions as tools, Gymnasium, a simulated user."""
