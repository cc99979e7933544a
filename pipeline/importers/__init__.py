"""Reading the logs of other frameworks into episodes."""
