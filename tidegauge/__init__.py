"""Judge LLM agents over many turns."""
