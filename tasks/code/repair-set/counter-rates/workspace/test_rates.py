from rates import rates


def test_an_exporter_dump():
    assert rates("GET /a 10.5 20\nGET /a 4.5 30\nGET /a 5.0 10") == {"GET /a": 0.5}


def test_a_single_sample_has_no_rate():
    assert rates("hits 3 10") == {}
