GUESTS = ["Ada", "Ben", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ivy"]
EVENINGS = 5
TABLE_SIZE = 3
