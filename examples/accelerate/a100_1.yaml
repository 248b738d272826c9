# One A100. Never run on a GPU. Activation checkpointing is Trainer's flag:
#   accelerate launch --config_file a100_1.yaml run_mutual.py mutual_paper --activation_checkpointing true
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
mixed_precision: bf16
num_machines: 1
num_processes: 1
use_cpu: false
