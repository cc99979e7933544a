from cards import birthday, cards_for


def test_both_styles_are_read():
    assert birthday("Alex Moor") == (25, 3)
    assert birthday("Kim Reed") == (19, 8)


def test_everyone_gets_one_card_a_year():
    assert sum(len(cards_for(month)) for month in range(1, 13)) == 7
