defaults:
  - _self_
  - task: frozenlake_small
  - model: a
  - model@worker: null # worker=PRESET or worker=PROVIDER/ID: who acts under a supervisor
  - controller: llm
  - memory: full
  - remedy: none
  - experiment: null
  - override hydra/help: tidegauge

# Every task set and every model has these keys, beside its own.
task:
  limit: null # play only the first N tasks
  ids: null # play only these: [m1,m2]
  termination: auto # auto: success ends the episode; self: the controller must finish
  horizon: 30 # the default of max_turns
  show_kinds: false # print results by kind of task
model:
  label: null # the name in results
  input_price: null # US dollars for a million prompt tokens; null: a hosted model's list price
  output_price: null # for a million completion tokens
  cached_input_price: null # for a million prompt tokens that the server read from its cache
  cache_write_price: null # for a million that it wrote there
worker: {}
# A task set's own roles, such as a simulated user, are chosen in the same way: user=PRESET or user=PROVIDER/ID.

metrics: [] # your own, by their dotted names: [scoring.lookups]

repeats: 1
seed: 0 # seeds the model's sampling and the environment; task.seed generates the tasks

# Budgets of one episode. Each is the name of an ending.
max_turns: null # null: the task set's horizon; auto: see below
max_tokens: null
max_seconds: null
max_cost: null

auto: # max_turns=auto extends the horizon by half while the success curve still rises
  start: null # null: the task set's horizon
  cap: null # null: four times the start
  rise: 0.02 # the share of episodes that must be solved in the horizon's last third

# The rest holds for the whole sweep, and cannot be swept.
name: null # null: a timestamp. Launch again with the same name to resume or extend
output_dir: outputs
n_jobs: 2 # joblib workers; -1 for one a core
scheduler: null # tcp://HOST:PORT plays on a Dask cluster
concurrency: 16 # the most requests in flight to one endpoint
max_outage: 600 # seconds to wait for a server that fails in mid-run
step_timeout: 1800 # seconds that an environment or a controller may take over one step, model calls aside
max_sweep_cost: null # US dollars, over all launches under this name
share_replies: true # runs whose episodes are identical so far pay once
recheck: true # play finished episodes again from their replies, to see that they still hold
dry_run: false # list the cells, and call nothing
looks: null # 2 to 10: compare two runs at so many planned points, and stop once they differ
looks_on: auv # or success_rate

mlflow:
  enabled: true
  tracking_uri: null # null: MLFLOW_TRACKING_URI, or else <output_dir>/mlflow.db
  experiment: tidegauge

diagnosis: # a finding is claimed when its whole interval is past the threshold. See docs/guides/diagnosis.md
  error_rate: 0.2 # of episodes
  truncation_rate: 0.1 # of turns
  format_error_rate: 0.1 # of turns
  overflow_rate: 0.1 # of episodes
  premature_finish_rate: 0.1 # of episodes
  loop_ratio: 0.1
  invalid_action_rate: 0.25 # of turns
  repeated_failure_rate: 0.5 # of failing test runs
  late_success_rate: 0.05 # of episodes: solved in the horizon's last third
  stall_rate: 0.25 # of episodes: out of turns, with no progress in their last third
  memory_index: 0.05 # memory that adds less AUV than this does not help
  headroom: 0.1 # of episodes: with fewer left unsolved, neither memory nor the horizon is blamed
  # +diagnosis.tools.NAME=edit says what a tool of yours does. See docs/reference/effects.md

hydra:
  sweeper:
    params: {} # OmegaConf cannot add to Hydra's own null
