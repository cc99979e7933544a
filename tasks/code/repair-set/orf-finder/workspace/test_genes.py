from genes import proteins, translate


def test_a_sequencer_record():
    assert proteins(">r1 lane 4\nccATGAAA\nTTTTAA\n")["r1"] == ["MKF"]


def test_no_stop_no_protein():
    assert translate("ATGAAAT") is None
