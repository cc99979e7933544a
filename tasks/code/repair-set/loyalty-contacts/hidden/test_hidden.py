from callsheet import call_sheet


def test_everyone_is_listed():
    assert sorted(call_sheet()) == ["Ada Brandt", "Ben Osei", "Cy Marlow"]


def test_numbers_can_be_dialled():
    assert all(phone.isdigit() and len(phone) == 11 for phone in call_sheet().values())


def test_numbers_are_the_real_ones():
    assert call_sheet() == {
        "Ada Brandt": "07700900617",
        "Ben Osei": "01632960382",
        "Cy Marlow": "02079460940",
    }
