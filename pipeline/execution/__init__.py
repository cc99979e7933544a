"""Playing a plan: its jobs, and the workers or the cluster that run them."""
