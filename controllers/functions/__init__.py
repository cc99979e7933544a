"""A user's agent as a plain function, and the model that it is handed."""
