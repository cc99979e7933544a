"""The one reading of a conversation: how messages become turns, live and from a log.

A log that is a stream of events, as Claude Code's is, pairs calls with results itself. It shares the rest.
"""
