# run_mutual.py's default: IRRGN on a large encoder, sized for two cores.
# In short runs on held-out training items the encoder's size mattered most, so this saves time by a sample of the
# records, and by training only the top layers.
extends: mutual_small
model_name_or_path: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
output_dir: runs/mutual_cpu
option_overlap: true
trainable_layers: 10
learning_rate: 2.5e-5
head_learning_rate: 5.0e-5
# This sets the time. With a GPU or more hours, raise it.
max_train_samples: 1600
train_sampling_strategy: group_by_length
eval_strategy: "no"
save_steps: 50
save_total_limit: 1
logging_steps: 10
