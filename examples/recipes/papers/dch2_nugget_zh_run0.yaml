# Table 1 of the RSLDE paper: sentence-level XLNet.
extends: dch2_nugget_en_run0
model_name_or_path: hfl/chinese-xlnet-base
output_dir: runs/dch2_nugget_zh_run0
language: zh
