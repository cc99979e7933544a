"""What an agent did with its turns and its money, and how its failures failed."""
