# IRRGN on the smallest NLI encoder: quicker to train and to serve than mutual_cpu, and less accurate.
extends: bases/replies
model_name_or_path: cross-encoder/nli-deberta-v3-xsmall
output_dir: runs/mutual_small
max_dialogue_length: 160
encoder_dropout: 0.0
head_dropout: 0.0
trainable_layers: 8
learning_rate: 6.0e-5
num_train_epochs: 1
logging_steps: 25
dataloader_pin_memory: false
