"""The one reading of a conversation: how messages become turns, whether they arrive live or lie in a log."""
