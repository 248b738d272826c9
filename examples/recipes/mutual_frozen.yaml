# IRRGN's whole head on mutual_small's encoder, frozen: for experiments on heads, and the recipe of `make ablation`.
# It ranks far worse than the recipes that fine-tune the encoder.
extends: mutual_small
output_dir: runs/mutual_frozen
head_dropout: 0.1
cache_vectors: true
# The NLI head's rate. With --trainable_layers, mutual_small's learning_rate counts instead.
frozen_learning_rate: 3.0e-3
head_learning_rate: 3.0e-4
num_train_epochs: 3
per_device_train_batch_size: 32
per_device_eval_batch_size: 32
save_strategy: "no"
load_best_model_at_end: false
logging_steps: 200
