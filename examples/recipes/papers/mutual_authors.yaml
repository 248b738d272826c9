# mutual_paper, with the settings of the authors' released code. docs/papers.md lists what still differs. Never run.
extends: mutual_paper
output_dir: runs/mutual_authors
warmup_steps: 0.1
max_grad_norm: 0.0
fp16: true
label_smoothing: 0.05
comparator_heads: 2
comparator_intermediate_size: 2048
graph_inner_size: 768
graph_hidden_size: 64
