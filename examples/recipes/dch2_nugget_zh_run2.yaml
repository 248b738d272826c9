# Table 1 of the RSLDE paper: Dialogue-BERT with the Transformer layer. It needs DCH-2 and a GPU, and has not been run.
task: nugget
model_name_or_path: google-bert/bert-base-chinese
output_dir: runs/dch2_nugget_zh_run2
encoding_level: dialogue
num_turn_layers: 1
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
per_device_train_batch_size: 8
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
load_best_model_at_end: true
metric_for_best_model: jsd
greater_is_better: false
language: zh
data_name: DCH-2
data_terms: Released by the NTCIR DialEval organisers only under a signed agreement.
