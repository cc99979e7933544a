from catalogue import render, sections


def test_letter_case_is_ignored():
    assert render(["Moss", "maps"]) == "M: maps; Moss"


def test_leading_article_is_ignored():
    assert sections(["Swifts", "The Salt Road"]) == {"S": ["The Salt Road", "Swifts"]}


def test_every_article_is_ignored():
    assert render(["An Orchard", "A Winter"]) == "O: An Orchard\nW: A Winter"


def test_only_whole_words_are_articles():
    assert list(sections(["Theatre Days", "Anchor Lane"])) == ["A", "T"]


def test_lone_article_is_kept():
    assert render(["The"]) == "T: The"
