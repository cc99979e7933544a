def assemble(source):
    """Turn source text into (operation, argument) pairs, with labels replaced by addresses."""
    lines = [line.strip() for line in source.splitlines() if line.strip()]
    labels = {}
    statements = []
    for line in lines:
        if line.endswith(":"):
            labels[line] = lines.index(line)
        else:
            statements.append(line.partition(" "))
    program = []
    for operation, _, argument in statements:
        if operation == "jnz":
            program.append((operation, labels[argument]))
        else:
            program.append((operation, int(argument) if argument else None))
    return program
