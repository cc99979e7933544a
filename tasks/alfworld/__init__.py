"""ALFWorld, on its own engine."""
