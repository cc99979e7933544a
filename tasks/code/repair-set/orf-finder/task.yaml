instruction: The lab reports that `proteins` fails on the FASTA files from the new sequencer. It should
  list the proteins that each record encodes, following the conventions in the docstrings. Please repair
  it before the next batch arrives.
kind: multi_step
