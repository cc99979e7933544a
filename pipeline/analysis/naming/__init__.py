"""What runs and their task sets are called, by what differs between them."""
