# mutual_cpu's model with all its layers trained on all the data, for one GPU with bf16.
# Not yet run: these are usual settings for this encoder, and none was tuned.
extends: bases/replies
model_name_or_path: MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
output_dir: runs/mutual_gpu
option_overlap: true
bf16: true
learning_rate: 6.0e-6
weight_decay: 0.01
num_train_epochs: 4
gradient_accumulation_steps: 2
logging_steps: 50
