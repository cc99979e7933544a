instruction: After last night's restart the key-value store would not come back up from its journal. Recovery
  has to produce the state that the docstrings promise. Please fix it without changing the journal's format.
kind: multi_step
