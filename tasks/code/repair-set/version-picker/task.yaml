instruction: The installer stops with an error on requirement lines that our users write every day. `pick`
  should choose the newest release that a requirement allows, by the rules in README.md. Can you get it
  working?
kind: multi_step
