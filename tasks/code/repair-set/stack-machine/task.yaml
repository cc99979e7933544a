instruction: The countdown program from the course notes does not run on our teaching VM. Students need
  the assembler and the machine to behave as README.md says. Please sort it out.
kind: multi_step
