# IRRGN on a base encoder: between mutual_small and mutual_cpu in speed and accuracy.
extends: mutual_small
model_name_or_path: MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli
output_dir: runs/mutual_base
trainable_layers: 6
learning_rate: 4.0e-5
