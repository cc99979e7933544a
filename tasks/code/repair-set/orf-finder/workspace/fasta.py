def read_fasta(text):
    """Map each record's id (the first word after `>`) to its whole sequence, in upper case."""
    records = {}
    name = None
    for line in text.splitlines():
        if line.startswith(">"):
            name = line[1:]
            records[name] = ""
        elif line.strip():
            records[name] = line.strip().upper()
    return records
