_target_: tidegauge.controllers.llm.LLMController
prompt: default # the system message: default, reason, or your own template
turn_prompt: turn # each user message
show_budget: false # when hidden, one long run also answers for every shorter horizon
show_spent: false # state the turns, tokens and cost so far
retry_unreadable: false # one more call, with the parse error, after a reply that held no action
several_actions: last # which one counts where a reply holds several: last or first
examples: system # where a task set's worked examples go: system, turns or none
