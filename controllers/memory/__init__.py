"""What a model is shown of its earlier turns."""
