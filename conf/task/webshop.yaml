# WebShop, on the original's product files. See docs/reference/tasks.md#webshop.
_target_: tidegauge.tasks.webshop.task_set.WebShop
horizon: 15
path: ${oc.env:WEBSHOP_DATA,null} # the folder of items_shuffle*.json, or a WebShop checkout
split: tide # TIDE's 500 goals on 1,000 products; or test, dev, train: human goals on the full catalogue
seed: 0 # draws the price caps, and the prices of products that list a range
cache: ~/.cache/tidegauge/webshop # where the index is built once and kept
