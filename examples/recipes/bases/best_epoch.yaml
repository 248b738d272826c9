# Evaluate and save after each epoch, and end with the best one.
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
load_best_model_at_end: true
