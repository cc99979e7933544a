from genes import proteins, translate


def test_a_sequencer_record():
    assert proteins(">r1 lane 4\nccATGAAA\nTTTTAA\n")["r1"] == ["MKF"]


def test_no_stop_no_protein():
    assert translate("ATGAAAT") is None


def test_descriptions_are_not_part_of_the_id():
    assert proteins(">a first\nATGTAACC\n>b second\nCCC") == {"a": ["M"], "b": []}


def test_wrapped_lines():
    assert proteins(">a x\nATGA\nAATA\nACC") == {"a": ["MK"]}


def test_nested_starts():
    assert proteins(">a x\nATGATG\nGGGTGA") == {"a": ["MG", "MMG"]}


def test_the_opposite_strand():
    assert proteins(">a x\nTTAAAA\nTTTCAT") == {"a": ["MKF"]}
