"""From a shell's text to the simple commands in it, in the order in which they run."""

import re
import threading
from collections.abc import Iterator

import tree_sitter_bash
from msgspec import Struct, field
from tree_sitter import Language, Node, Parser

LONGEST_COMMAND = 20_000
"""Characters that are parsed, heredocs apart. Recovery from errors takes more than linear time."""
DEEPEST = 100

_HEREDOC = re.compile(r"""<<(?<!<<<)-? ?(['"\\]?)([A-Za-z_][\w.-]{0,60})['"]?""")
_BODY = "/dev/heredoc/"
_ESCAPED = re.compile(r'\\(["\\$`])')
_QUOTED = ("string", "raw_string", "ansi_c_string")
_UNRUN = ("comment", "word", "raw_string", "test_command", "heredoc_body")


class _Bash(threading.local):
    def __init__(self) -> None:
        self.parser = Parser(Language(tree_sitter_bash.language()))


_BASH = _Bash()


class Command(Struct):
    words: list[str]
    outputs: list[tuple[str, str]] = field(default_factory=list)
    """Redirections, such as `(">>", "notes.txt")`."""
    stdin: str = ""
    """A heredoc's text."""
    source: "Command | None" = None
    """The command that is piped into it."""
    then: str = ""
    """What joins it to the next: `|`, `&&`, `||`, `&`, or nothing."""

    @property
    def origin(self) -> "Command":
        """The first of its pipeline."""
        command = self
        while command.source:
            command = command.source
        return command


def commands(text: str) -> list[Command]:
    text, bodies = _without_heredocs(text) if "<<" in text else (text, {})
    source = text[:LONGEST_COMMAND].encode(errors="replace")
    walk = _Walk(source, bodies)
    walk.visit(_BASH.parser.parse(source).root_node, 0)
    return walk.found


def _without_heredocs(text: str) -> tuple[str, dict[str, str]]:
    """Each becomes a redirection from a name for its body. Bodies are most of the text, and are no shell."""
    kept, bodies, position = [], dict[str, str](), 0
    while (opening := _HEREDOC.search(text, position)) and (start := text.find("\n", opening.end())) >= 0:
        end = next(_closings(text, opening[2], start), None)
        if end is None:  # A shift in quoted code, or a heredoc that the end of the text closes.
            break
        name = f"{_BODY}{len(bodies)}"
        bodies[name] = text[start + 1 : end]
        kept += [text[position : opening.start()], f"< {name}", text[opening.end() : start]]
        position = end + len(opening[2])
    return "".join([*kept, text[position:]]), bodies


def _closings(text: str, word: str, start: int) -> Iterator[int]:
    while (start := text.find(word, start + 1)) >= 0:
        after = text[start + len(word) : start + len(word) + 1]
        if after in "\r\n" and text[max(start - 20, 0) : start].rstrip("\t").endswith("\n"):
            yield start


class _Walk:
    def __init__(self, source: bytes, bodies: dict[str, str]) -> None:
        self.found: list[Command] = []
        self._source, self._bodies = source, bodies

    def visit(self, node: Node, depth: int) -> None:
        if node.type == "command":
            self._command(node, depth)
        elif depth < DEEPEST:
            source, first = None, len(self.found)
            for child in node.children:
                kind = child.type
                if kind in ("|", "|&", "&&", "||", "&") and self.found:
                    self.found[-1].then = "|" if kind == "|&" else kind
                    source = self.found[-1] if self.found[-1].then == "|" else None
                elif kind == "file_redirect":
                    if len(self.found) == first:
                        self.found.append(Command([]))
                    self._redirect(child, self.found[-1])
                elif child.child_count and kind not in _UNRUN:
                    before = len(self.found)
                    self.visit(child, depth + 1)
                    if source and len(self.found) > before:
                        self.found[before].source, source = source, None

    def _command(self, node: Node, depth: int) -> None:
        command = Command([])
        for child in node.children:
            kind = child.type
            if kind == "file_redirect":
                self._redirect(child, command)
            elif kind == "herestring_redirect":
                command.stdin = self._word(child.children[-1])
            else:
                word = self._word(child)
                if kind != "variable_assignment":
                    command.words.append(word)
                if kind not in _UNRUN and ("$(" in word or "<(" in word or "`" in word):
                    self.visit(child, depth + 1)
        self.found.append(command)

    def _redirect(self, node: Node, command: Command) -> None:
        operator = next((child.type for child in node.children if not child.is_named), "")
        target, *words = [self._word(each) for each in node.children_by_field_name("destination")] or [""]
        command.words += words  # The grammar takes the words after a redirection for further targets.
        if operator == "<":
            command.stdin = self._bodies.get(target, command.stdin)
        elif target:
            command.outputs.append((operator, target))

    def _word(self, node: Node) -> str:
        kind = node.type
        if kind == "concatenation":
            return "".join(map(self._word, node.children))
        text = self._source[node.start_byte : node.end_byte].decode(errors="replace")  # `node.text` is slow.
        if kind == "command_name":
            return text.strip("\"'\\")
        if kind in _QUOTED:
            inner = text.removeprefix("$")[1:-1]
            return _ESCAPED.sub(r"\1", inner) if kind == "string" and "\\" in inner else inner
        return text
