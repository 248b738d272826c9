# Eight A100s in one machine, each with a whole copy of the model. Never run on a GPU.
# The global batch is eight times --per_device_train_batch_size. Activation checkpointing is Trainer's flag:
#   accelerate launch --config_file a100_8_ddp.yaml run_mutual.py mutual_paper --activation_checkpointing true
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
mixed_precision: bf16
num_machines: 1
num_processes: 8
gpu_ids: all
use_cpu: false
