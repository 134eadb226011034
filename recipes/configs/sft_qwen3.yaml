# All of Qwen3-0.6B with a LoRA adapter. It wants a GPU.
model_name_or_path: Qwen/Qwen3-0.6B
num_layers: 0
learning_rate: 3.0e-4
