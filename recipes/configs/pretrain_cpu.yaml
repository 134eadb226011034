# Pre-training of two domains in a few CPU minutes: two layers of GPT-2 with a LoRA adapter.
num_layers: 2
quantizer_steps: 200
max_steps: 80
