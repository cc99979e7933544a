"""Our own agent: it builds a prompt, asks a model, and reads the actions in the reply."""
