# Dialogue acts of SGD (English) on two cores.
extends: nugget_cpu
output_dir: runs/sgd_nugget
tuning_split: null
