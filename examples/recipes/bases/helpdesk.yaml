# Dialogue-BERT on a small sentence encoder, for two cores.
extends: bases/best_epoch
model_name_or_path: sentence-transformers/all-MiniLM-L6-v2
turn_pooling: mean
max_length: 128
encoder_dropout: 0.0
warmup_steps: 0.1
weight_decay: 0.01
per_device_eval_batch_size: 16
greater_is_better: false
logging_steps: 50
dataloader_pin_memory: false
