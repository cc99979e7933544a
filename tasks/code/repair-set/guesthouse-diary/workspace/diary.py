class Diary:
    def __init__(self):
        self.stays = []

    def book(self, stay):
        """Record the stay if the room is free, and say whether it was."""
        if stay.departure <= stay.arrival:
            raise ValueError("a stay lasts at least one night")
        if any(stay.clashes_with(other) for other in self.stays):
            return False
        self.stays.append(stay)
        return True
