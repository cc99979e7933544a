from bills import split, statement


def check(amount, cents, flatmates):
    shares = split(amount, flatmates)
    assert sorted(shares) == flatmates
    assert all(type(share) is int for share in shares.values())
    assert sum(shares.values()) == cents
    assert len(set(shares.values())) == 1


def test_statement():
    assert statement("25.10", ["Ada", "Ben"]) == ["Ada owes 12.55", "Ben owes 12.55"]


def test_broadband_bill():
    check("40.00", 4000, ["Ada", "Ben", "Cy"])
