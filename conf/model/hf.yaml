# A transformers model in the workers. See docs/reference/models.md#local-models.
_target_: tidegauge.controllers.models.local.model.Local
id: ??? # a name on the Hugging Face hub, or a folder
revision: null # a branch, tag or commit on the hub
device: auto # the GPU if there is one; or cpu, cuda, cuda:1, mps
dtype: auto # float32 on the CPU, as saved on a GPU; or float32, bfloat16, float16
temperature: 0.7 # 0 is greedy. The model's own top_p, top_k and penalties are not applied
max_tokens: 512 # the longest free reply; null: until the context is full
action_format: text # text: generate freely; choice: sample among the legal actions
fold_system: false # put the system text in the first user message, for templates with no system role
thinking: null # sets enable_thinking in templates that have it. Make it false under choice
cache_mb: 1024 # each worker's store of prompt prefixes; 0 turns reuse off
batch_size: 32 # the most replies that a worker decodes together; 1 turns batching off
batch_mb: 2048 # no request joins a batch whose keys and values would then pass this
