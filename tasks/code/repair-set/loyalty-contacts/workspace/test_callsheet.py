from callsheet import call_sheet


def test_everyone_is_listed():
    assert sorted(call_sheet()) == ["Ada Brandt", "Ben Osei", "Cy Marlow"]


def test_numbers_can_be_dialled():
    assert all(phone.isdigit() and len(phone) == 11 for phone in call_sheet().values())
