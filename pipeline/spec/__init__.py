"""Plain data that all layers share: settings, a planned run, progress."""
