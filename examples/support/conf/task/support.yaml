# In this folder: tidegauge run task=support model=PROVIDER/ID model.action_format=native user=PROVIDER/ID
_target_: support.SupportCases
cases: cases.csv # model-written
orders: orders.sql
termination: self # a case is judged when the agent finishes or the customer leaves
horizon: 10
show_kinds: true
