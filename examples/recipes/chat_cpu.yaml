# A reranker for a chatbot, sized for an hour on two cores. Give it MuTual as --data_dir, and your chats as --logs.
extends: mutual_base
output_dir: runs/chat_cpu
# With no layer that compares them, candidates come in the same order by `score` as by `fit`.
plain_head: true
fit_weight: 1.0
head_learning_rate: 3.0e-4
wrong_replies: [other, other, similar, similar, similar, echo, earlier, empty]
# These two set the time. With a GPU or more hours, raise them.
max_train_samples: 1500
max_log_samples: 1700
eval_strategy: "no"
save_steps: 50
save_total_limit: 1
logging_steps: 10
