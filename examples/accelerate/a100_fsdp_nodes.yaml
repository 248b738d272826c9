# Two machines of eight A100s, with weights and optimiser sharded. Never run on a GPU. On each machine:
#   accelerate launch --config_file a100_fsdp_nodes.yaml --machine_rank N --main_process_ip HOST run_mutual.py mutual_paper
# To save memory, add Trainer's --activation_checkpointing true. Every machine must see the same output_dir.
compute_environment: LOCAL_MACHINE
distributed_type: FSDP
mixed_precision: bf16
num_machines: 2
num_processes: 16
machine_rank: 0
main_process_port: 29500
rdzv_backend: static
same_network: true
use_cpu: false
fsdp_config:
  fsdp_version: 2
  fsdp_auto_wrap_policy: TRANSFORMER_BASED_WRAP
  fsdp_transformer_layer_cls_to_wrap: DebertaV2Layer  # BertLayer, RobertaLayer and so on for other encoders
  fsdp_reshard_after_forward: true
  fsdp_activation_checkpointing: false  # it would draw other dropout masks for the backward pass
  fsdp_state_dict_type: FULL_STATE_DICT  # so that the run ends in an ordinary checkpoint
  fsdp_cpu_ram_efficient_loading: false  # from_encoder_pretrained copies the weights in every process
  fsdp_offload_params: false
