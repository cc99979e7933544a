"""How a sweep is composed, played, stored and judged."""
