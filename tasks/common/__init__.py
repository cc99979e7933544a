"""Small things that all three packages use."""
