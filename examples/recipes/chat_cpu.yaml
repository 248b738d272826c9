# A reranker for a chatbot, which goes on from the one in the package. Give it your chats as --logs, or any labelled
# records, such as MuTual's.
extends: mutual_small
model_name_or_path: replies
output_dir: runs/chat_cpu
fit_weight: 1.0
# With another --model_name_or_path: with no layer that compares them, `score` and `fit` give the same order.
plain_head: true
head_learning_rate: 1.0e-4
# Four from other chats for each similar one. With more similar ones, a model learns to distrust the topic.
wrong_replies: [other, other, other, other, other, other, other, other, similar, similar, echo, earlier, empty]
# These two set the time. With a GPU or more hours, raise them.
max_train_samples: 1800
max_log_samples: 400
eval_strategy: "no"
save_steps: 50
save_total_limit: 1
logging_steps: 10
