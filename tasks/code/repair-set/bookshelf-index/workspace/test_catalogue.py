from catalogue import render, sections


def test_letter_case_is_ignored():
    assert render(["Moss", "maps"]) == "M: maps; Moss"


def test_leading_article_is_ignored():
    assert sections(["Swifts", "The Salt Road"]) == {"S": ["The Salt Road", "Swifts"]}
