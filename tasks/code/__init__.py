"""Code repair: small projects, a sandbox to run them in, and hidden tests that decide."""
