# Your own table: prompt (or question, input), expected (or answer, target), and optionally id and kind.
# See docs/guides/outside-agents.md.
_target_: tidegauge.tasks.cases.Cases
show_kinds: true
path: ??? # a CSV, TSV or JSON Lines file
match: exact # or contains: whole words, and numbers by their value
ignore_case: false
checker: null # module.function, in place of match: it takes the output, and then any columns by their names
