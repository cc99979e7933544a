"""Writing a run in formats that other tools read, and that `analyze` reads back the same."""
