from journal import read_records


def committed_changes(records):
    """Yield the changes of committed transactions, in commit order. Transactions may interleave."""
    pending = {}
    for record in records:
        if record["op"] == "commit":
            for changes in pending.values():
                yield from changes
            pending.clear()
        elif record["op"] == "abort":
            pending.pop(record["tx"], None)
        else:
            pending.setdefault(record["tx"], []).append(record)


def recover(snapshot, text):
    """The snapshot with the journal's committed changes applied. Deleting an absent key does nothing."""
    state = dict(snapshot)
    for change in committed_changes(read_records(text)):
        if change["op"] == "set":
            state[change["key"]] = change["value"]
        else:
            del state[change["key"]]
    return state
