instruction: Our build tool stops with "not enough values to unpack" on the sample project. Please get
  `plan` working so that it lists exactly the targets to rebuild after a change.
kind: multi_step
