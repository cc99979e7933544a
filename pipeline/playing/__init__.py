"""Playing runs: the launch, its workers, the episode loop and the calls to models."""
