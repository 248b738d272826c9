# mutual_cpu's start from an NLI head, with a large encoder, for one GPU with bf16.
# Not yet run: these are usual settings for this encoder, and none was tuned.
model_name_or_path: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
output_dir: runs/mutual_gpu
plain_head: true
centre_edge_inputs: true
bf16: true
learning_rate: 6.0e-6
head_learning_rate: 1.0e-4
weight_decay: 0.01
warmup_steps: 0.1
num_train_epochs: 4
per_device_train_batch_size: 8
gradient_accumulation_steps: 2
per_device_eval_batch_size: 16
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
load_best_model_at_end: true
metric_for_best_model: recall_at_1
logging_steps: 50
