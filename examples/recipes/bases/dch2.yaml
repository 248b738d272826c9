# What the ten runs in table 1 of the RSLDE paper share. They need DCH-2 and a GPU, and have not been run.
extends: bases/best_epoch
# The paper's 2e-3 * min(step^-0.5, step * 10000^-1.5) peaks at 2e-5.
learning_rate: 2.0e-5
lr_scheduler_type: inverse_sqrt
warmup_steps: 10000
# AdamW without weight decay is Adam. The paper does not clip gradients.
weight_decay: 0.0
max_grad_norm: 0.0
adam_beta1: 0.9
adam_beta2: 0.98
num_train_epochs: 100
greater_is_better: false
data_name: DCH-2
data_terms: Released by the NTCIR DialEval organisers only under a signed agreement.
