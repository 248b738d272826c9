# Table 1 of the RSLDE paper: Dialogue-BERT with the Transformer layer.
extends: dch2_nugget_en_run0
model_name_or_path: google-bert/bert-base-uncased
output_dir: runs/dch2_nugget_en_run2
encoding_level: dialogue
num_turn_layers: 1
