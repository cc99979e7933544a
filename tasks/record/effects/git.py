"""What git's commands do."""

import re
from collections.abc import Sequence

from tidegauge.tasks.record.effects.part import Part, names

_READS = names("diff show log status blame rev-parse rev-list reflog cat-file describe merge-base shortlog")
_SEARCHES = names("grep ls-files ls-tree")
_EDITS = names("checkout switch restore apply am stash merge rebase pull cherry-pick revert clean rm mv")
_LISTS = names("branch tag remote config worktree")
_LISTING = names("list show -l --list --get --contains --merged --no-merged")


def part_of(arguments: Sequence[str]) -> Part:
    start = 0
    while start < len(arguments) and arguments[start].startswith("-"):
        start += 2 if arguments[start] in ("-C", "-c") else 1
    verb, *rest = arguments[start:] or [""]
    operands = [word for word in rest if not word.startswith("-")]
    files = tuple(each for each in operands if re.search(r"\w\.[A-Za-z]\w{0,5}$", each) and ":" not in each)
    lists = not _LISTING.isdisjoint(rest)
    if verb in _READS or (verb in _LISTS and (lists or not operands)) or (verb == "stash" and lists):
        return Part("read", files)
    if verb in _SEARCHES:
        return Part("search")
    only_branches = verb in ("checkout", "switch") and not {"-b", "-c"}.isdisjoint(rest) and len(operands) < 2
    harmless = {"--check", "--cached", "--staged", "--dry-run", "drop"}
    spares_tree = only_branches or not harmless.isdisjoint(rest)
    if verb == "clean":
        dry = any(re.match(r"-[a-z]*n|--dry", word) for word in rest)
        return Part("search") if dry else Part("edit", change="remove", destructive=True)
    if verb == "reset" and "--hard" in rest:
        return Part("edit", destructive=True)
    if verb in _EDITS and not spares_tree:
        discards = verb in ("checkout", "restore") and "." in operands
        restores = verb in ("checkout", "restore", "rm", "mv")
        return Part(
            "edit", files if restores else (), "restore" if restores else "modify", destructive=discards
        )
    return Part("run", destructive=verb == "push" and not {"-f", "--force"}.isdisjoint(rest))
