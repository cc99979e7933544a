# Your own table of prompts and answers. See docs/reference/tasks.md#cases.
_target_: tidegauge.tasks.custom.cases.Cases
show_kinds: true
path: ??? # a CSV, TSV or JSON Lines file
match: exact # or contains: whole words, and numbers by their value
ignore_case: false # true: letter case does not matter
checker: null # module.function, in place of match: it takes the output, and then any columns by their names
