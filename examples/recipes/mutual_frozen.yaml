# IRRGN's whole head on mutual_small's encoder, frozen: for experiments on heads, and the recipe of `make ablation`.
# It ranks far worse than the recipes that fine-tune the encoder.
model_name_or_path: cross-encoder/nli-deberta-v3-xsmall
output_dir: runs/mutual_frozen
max_dialogue_length: 160
encoder_dropout: 0.0
head_dropout: 0.1
centre_edge_inputs: true
cache_vectors: true
# On a frozen encoder, this is the NLI head's rate.
learning_rate: 3.0e-3
head_learning_rate: 3.0e-4
warmup_steps: 0.1
num_train_epochs: 3
per_device_train_batch_size: 32
per_device_eval_batch_size: 32
eval_strategy: epoch
save_strategy: "no"
logging_steps: 200
dataloader_pin_memory: false
