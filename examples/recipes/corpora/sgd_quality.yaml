# Satisfaction with SGD dialogues (English) on two cores.
extends: quality_cpu
output_dir: runs/sgd_quality
