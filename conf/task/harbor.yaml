# Task folders in Harbor's format, each in a container. See docs/reference/tasks.md#harbors-tasks.
_target_: tidegauge.tasks.harbor.task_set.HarborTasks
horizon: 50
termination: self # under auto with progress=true, an episode ends once the tests pass
path: null # a task's folder, or one with tasks up to four levels down
sandbox: null # podman or docker. null: podman if it is installed, and otherwise docker
network: null # true or false decides for all tasks. null: only for those that ask for one
progress: false # run the tests in a copy of the container after each change
reward: null # which key of reward.json is the verdict. null: `reward`
timeout_multiplier: 1 # for the task's own limits on the build, the agent and the tests
pass_env: [] # the variables of yours that a task.toml may ask for
always_build: false # build the Dockerfile even where task.toml names a docker_image
skip_unsupported: false # leave out the tasks that would be refused
at_once: 4 # the most episodes that have a container at one time on a machine
limits:
  seconds: 600 # for one command of our controllers
  memory_mb: 4096 # where the task gives none
  processes: 4096 # in one container
  file_mb: 16384 # for one file
  output_kb: 16 # of one command of our controllers: its start and its end
