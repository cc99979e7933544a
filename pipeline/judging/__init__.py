"""From stored episodes to results, comparisons and findings."""
