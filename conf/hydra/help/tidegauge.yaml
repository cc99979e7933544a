app_name: tidegauge
header: ""
footer: ""
template: |-
  tidegauge plays LLM agents on multi-turn tasks, and measures speed, loops and memory.

  Usage: python run.py [-m] KEY=VALUE...    (installed: tidegauge run ...)
  With -m, commas make a grid.

    python run.py -m controller=random,oracle
    python run.py -m model=a,b memory=full,none
    python run.py -m model=openai/gpt-4o-mini task=sudoku,blocksworld task.limit=20
    python run.py model=vllm/Qwen/Qwen3-4B model.base_url=http://127.0.0.1:8000/v1 name=qwen
    python run.py -m memory=none,window,full memory.window=1,3 repeats=3 dry_run=true
    python run.py -m controller=command controller.command='python my_agent.py' task=cases task.path=cases.csv

  == Groups: GROUP=OPTION ==
  $APP_CONFIG_GROUPS
  A model is a preset, or PROVIDER/ID. Options of your own go in ./conf/GROUP/.

  == Settings: KEY=VALUE ==
  $CONFIG
  Hydra's own flags: --hydra-help
