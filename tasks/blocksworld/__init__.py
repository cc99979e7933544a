"""BlocksWorld."""
