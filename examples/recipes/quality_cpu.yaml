# English quality on a laptop: run_dialeval.py's default for --task quality.
extends: bases/helpdesk
task: quality
output_dir: runs/quality_cpu
cache_vectors: true
start_at_prior: true
tuning_split: 0.15
learning_rate: 5.0e-5
head_learning_rate: 2.0e-4
num_train_epochs: 6
per_device_train_batch_size: 8
metric_for_best_model: nmd
