# Every call stays, but older results are replaced by a short notice.
_target_: tidegauge.controllers.memory.plain.MaskMemory
window: 3 # the latest results, which are always shown
every: 3 # results are hidden this many at a time, so that the server's cache holds in between
longest: null # characters: a longer result loses its middle
