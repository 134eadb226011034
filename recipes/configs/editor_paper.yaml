# The settings of "Instruction-based Time Series Editing": 2,000 contrastive epochs, then 2,000 joint ones. For a GPU.
decoder: paper
text_encoder: sentence-transformers/paraphrase-mpnet-base-v2
paraphrases: none
scaling: global  # the paper leaves its synthetic set unscaled: pass --scaling none
num_resolutions: 8
embedding_size: 768
num_layers: 8
gamma: 1
num_train_epochs: 4000
first_phase: 0.5
per_device_train_batch_size: 512
learning_rate: 1.0e-4
weight_decay: 1.0e-4
max_grad_norm: 1
warmup_steps: 0
eval_strategy: epoch
lr_scheduler_type: reduce_lr_on_plateau
lr_scheduler_kwargs: {factor: 0.9, patience: 500, cooldown: 20}
