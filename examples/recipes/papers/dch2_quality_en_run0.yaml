# Table 1 of the RSLDE paper: Dialogue-BERT with the Transformer layer.
extends: bases/dch2
task: quality
model_name_or_path: google-bert/bert-base-uncased
output_dir: runs/dch2_quality_en_run0
encoding_level: dialogue
num_turn_layers: 1
per_device_train_batch_size: 12
metric_for_best_model: nmd
language: en
