# Table 1 of the RSLDE paper: sentence-level BERT.
extends: dch2_nugget_en_run1
model_name_or_path: google-bert/bert-base-chinese
output_dir: runs/dch2_nugget_zh_run1
language: zh
