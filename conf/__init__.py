"""The Hydra configuration, a package so that it ships in the wheel."""
