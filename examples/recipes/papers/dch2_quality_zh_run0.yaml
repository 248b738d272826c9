# Table 1 of the RSLDE paper: Dialogue-BERT with the Transformer layer.
extends: dch2_quality_en_run0
model_name_or_path: google-bert/bert-base-chinese
output_dir: runs/dch2_quality_zh_run0
language: zh
