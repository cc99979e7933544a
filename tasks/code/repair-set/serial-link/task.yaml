instruction: The base station no longer receives anything from the field sensors over the serial line.
  The wire format in README.md is fixed by the sensors' firmware. Make the receiver deliver their messages
  again.
kind: multi_step
