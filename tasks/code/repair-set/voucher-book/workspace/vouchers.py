from codes import canonical


class VoucherBook:
    def __init__(self):
        self.values = {}

    def issue(self, code, cents):
        self.values[canonical(code)] = cents

    def redeem(self, code):
        """The voucher's value, once; 0 for a spent or unknown code."""
        return self.values.pop(canonical(code), 0)

    def outstanding(self):
        """The unspent codes in their stored form, sorted."""
        return sorted(self.values)
