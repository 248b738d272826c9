# IRRGN from an NLI encoder.
extends: bases/best_epoch
metric_for_best_model: recall_at_1
centre_edge_inputs: true
head_learning_rate: 1.0e-4
warmup_steps: 0.1
per_device_train_batch_size: 8
per_device_eval_batch_size: 16
