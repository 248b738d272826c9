# mutual_paper, with the settings of the authors' released code. Never run.
# What github.com/DJC-GO-SOLO/IRRGN still does otherwise:
# - Its schedule is one-cycle: the rise is a cosine too, and Adam's beta1 cycles.
# - Its second graph layer has no edge types, and neither layer has a ReLU.
# - An edge's type is an argmax after a deeper MLP. As we read it, the softmax runs over an axis of length 1, so every
#   edge gets the first type.
# - Its scorer has tanh, and only its encoder has weight decay.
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
