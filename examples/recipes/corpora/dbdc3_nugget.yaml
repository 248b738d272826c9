# Breakdown labels of DBDC3 (English) on two cores.
extends: nugget_cpu
output_dir: runs/dbdc3_nugget
start_at_prior: true
tuning_split: 0.15
learning_rate: 5.0e-5
head_learning_rate: 1.0e-4
