# Table 1 of the RSLDE paper: Dialogue-BERT with the Transformer layer.
extends: dch2_nugget_en_run2
model_name_or_path: google-bert/bert-base-chinese
output_dir: runs/dch2_nugget_zh_run2
language: zh
