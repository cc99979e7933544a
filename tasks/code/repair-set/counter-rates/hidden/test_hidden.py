from rates import rates


def test_an_exporter_dump():
    assert rates("GET /a 10.5 20\nGET /a 4.5 30\nGET /a 5.0 10") == {"GET /a": 0.5}


def test_a_single_sample_has_no_rate():
    assert rates("hits 3 10") == {}


def test_names_with_spaces():
    assert rates("GET /a 0 0\nPUT /a 1 0\nGET /a 8 4\nPUT /a 1 4") == {"GET /a": 2, "PUT /a": 0}


def test_fractions():
    assert rates("cpu time 0.5 0\ncpu time 1.5 2") == {"cpu time": 0.5}


def test_lines_out_of_order():
    assert rates("cpu time 9.5 100\ncpu time 0.5 91") == {"cpu time": 1}


def test_two_restarts():
    assert rates("n 10 0\nn 4 1\nn 6 2\nn 2 4") == {"n": 2}
