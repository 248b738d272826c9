# Dialogue acts of CrossWOZ on two cores, and the recipe to copy for Chinese nuggets.
extends: nugget_cpu
model_name_or_path: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
output_dir: runs/crosswoz_nugget
trainable_layers: 4
learning_rate: 2.0e-4
num_train_epochs: 2
