def run(program, max_steps=1000):
    """Return the program's output; raise RuntimeError if it takes too many steps."""
    stack, output = [], []
    address = 0
    for _ in range(max_steps):
        if address >= len(program):
            return output
        operation, argument = program[address]
        address += 1
        if operation == "push":
            stack.append(argument)
        elif operation == "dup":
            stack.append(stack[-1])
        elif operation == "out":
            output.append(stack.pop())
        elif operation in ("add", "sub"):
            a, b = stack.pop(), stack.pop()
            stack.append(a + b if operation == "add" else a - b)
        elif operation == "jnz":
            if stack.pop() > 0:
                address = argument
        else:
            raise ValueError(f"unknown operation {operation}")
    raise RuntimeError("step limit reached")
