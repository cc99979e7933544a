"""WebShop, with no Java, Flask or spaCy."""
