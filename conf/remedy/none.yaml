# The controller plays unaided.
{}
