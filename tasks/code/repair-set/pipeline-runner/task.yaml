instruction: CI refuses to schedule the lint job, saying that no runner fits, although plain Linux runners
  are idle. It only happens in some pipelines. Please make jobs land where the docstrings say that they
  should.
kind: misleading
