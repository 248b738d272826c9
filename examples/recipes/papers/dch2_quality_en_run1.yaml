# Table 1 of the RSLDE paper: Dialogue-BERT.
extends: dch2_quality_en_run0
output_dir: runs/dch2_quality_en_run1
num_turn_layers: 0
