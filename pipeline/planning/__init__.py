"""From Hydra's cells to checked runs."""
