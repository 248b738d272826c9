# Table 1 of the RSLDE paper: sentence-level XLNet.
extends: bases/dch2
task: nugget
model_name_or_path: xlnet/xlnet-base-cased
output_dir: runs/dch2_nugget_en_run0
encoding_level: sentence
num_turn_layers: 0
# Dialogues. In the paper, a sentence-level batch is 8 turns.
per_device_train_batch_size: 8
metric_for_best_model: jsd
language: en
