from tickets import PRICE_CENTS, check_number


class Desk:
    def __init__(self):
        self.owners = {}

    def sell(self, number, buyer):
        """Sell a ticket and return True. A number already sold stays with its owner, and costs nothing."""
        check_number(number)
        if number in self.owners:
            return False
        self.owners[number] = buyer
        return True

    def takings(self):
        return len(self.owners) * PRICE_CENTS
