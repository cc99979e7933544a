# The default. Combine the others as `a+b` or `[a,b]`.
{}
