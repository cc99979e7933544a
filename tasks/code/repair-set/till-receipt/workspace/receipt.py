from tax import tax_on


class Receipt:
    def __init__(self):
        self.lines = []

    def add(self, unit_cents, quantity=1):
        self.lines.append(unit_cents * quantity)

    def net(self):
        return sum(self.lines)

    def tax(self):
        return sum(tax_on(line) for line in self.lines)

    def total(self):
        return self.net() + self.tax()
