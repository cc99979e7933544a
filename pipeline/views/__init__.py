"""Views of a sweep, all of which can be rebuilt from its files."""
