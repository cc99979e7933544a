from assembler import assemble
from machine import run


def execute(text):
    return run(assemble(text.replace("; ", "\n")))


def test_countdown():
    assert execute("start:; push 3; loop:; dup; out; push 1; sub; dup; jnz loop") == [3, 2, 1]


def test_counting_up_to_zero():
    assert execute("push -2; loop:; dup; out; push 1; add; dup; jnz loop") == [-2, -1]


def test_addition():
    assert execute("push 2; push 5; add; out") == [7]


def test_a_forward_jump():
    assert execute("push 7; push 1; jnz end; push 8; end:; out") == [7]


def test_subtraction_in_a_loop():
    assert execute("push 4; loop:; dup; out; push 2; sub; dup; jnz loop") == [4, 2]


def test_labels_take_no_address():
    assert assemble("a:\npush 0\nb:\njnz b") == [("push", 0), ("jnz", 1)]


def test_zero_does_not_jump():
    assert execute("push 0; jnz end; push 8; out; end:") == [8]
