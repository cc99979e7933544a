"""Model clients: OpenAI-compatible endpoints, and transformers in process."""
