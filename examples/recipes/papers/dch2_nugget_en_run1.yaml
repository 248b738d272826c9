# Table 1 of the RSLDE paper: sentence-level BERT.
extends: dch2_nugget_en_run0
model_name_or_path: google-bert/bert-base-uncased
output_dir: runs/dch2_nugget_en_run1
