"""From stored episodes to numbers, comparisons and findings. Nothing here writes a file."""
