from assembler import assemble
from machine import run


def execute(text):
    return run(assemble(text.replace("; ", "\n")))


def test_countdown():
    assert execute("start:; push 3; loop:; dup; out; push 1; sub; dup; jnz loop") == [3, 2, 1]


def test_counting_up_to_zero():
    assert execute("push -2; loop:; dup; out; push 1; add; dup; jnz loop") == [-2, -1]
