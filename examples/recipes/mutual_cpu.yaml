# The best IRRGN that two cores train in two hours, and run_mutual.py's default. docs/results.md gives the reasons.
model_name_or_path: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
output_dir: runs/mutual_cpu
max_dialogue_length: 160
encoder_dropout: 0.0
head_dropout: 0.0
# The comparators and the graph did not help. The second line counts only where a run brings them back.
plain_head: true
centre_edge_inputs: true
safe_reply_weight: 0.1
trainable_layers: 6
learning_rate: 4.0e-5
head_learning_rate: 1.0e-4
warmup_steps: 0.1
num_train_epochs: 1
per_device_train_batch_size: 8
per_device_eval_batch_size: 16
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
load_best_model_at_end: true
metric_for_best_model: recall_at_1
logging_steps: 25
dataloader_pin_memory: false
