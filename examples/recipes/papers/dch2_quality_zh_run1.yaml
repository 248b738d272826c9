# Table 1 of the RSLDE paper: Dialogue-BERT.
extends: dch2_quality_en_run1
model_name_or_path: google-bert/bert-base-chinese
output_dir: runs/dch2_quality_zh_run1
language: zh
