"""What is played: the environment contract, the episode record and the task sets."""
