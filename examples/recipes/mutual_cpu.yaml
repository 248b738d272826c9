# The best IRRGN that two cores train in two hours, and run_mutual.py's default. docs/results.md gives the reasons.
extends: mutual_small
model_name_or_path: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
output_dir: runs/mutual_cpu
# The comparators and the graph did not help.
plain_head: true
safe_reply_weight: 0.1
trainable_layers: 6
learning_rate: 4.0e-5
