# Satisfaction with JDDC dialogues on two cores, and the recipe to copy for Chinese quality.
extends: quality_cpu
model_name_or_path: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
output_dir: runs/jddc_quality
