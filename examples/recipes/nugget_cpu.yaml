# English nuggets on a laptop: run_dialeval.py's default for --task nugget.
extends: bases/helpdesk
task: nugget
output_dir: runs/nugget_cpu
trainable_layers: 6
tuning_split: 0.1
learning_rate: 1.0e-4
head_learning_rate: 5.0e-4
num_train_epochs: 3
per_device_train_batch_size: 4
metric_for_best_model: jsd
