# InstructTime++'s supervised stage, for two GPUs: accelerate launch --multi_gpu --num_processes 2 recipes/sft.py ...
# For Universal, pass --model_name_or_path with the result of pretrain_qwen3_paper.yaml, its data and its --domain names.
# The paper stops early on validation accuracy; this stops on the validation loss.
model_name_or_path: Qwen/Qwen3-0.6B
num_layers: 0
tuning: full
vocabulary_stride: 1
learn_from_labels: false
features: [statistics, caption]
learning_rate: 5.0e-4
projector_learning_rate: 5.0e-4
lr_scheduler_type: cosine
adam_beta2: 0.999
weight_decay: 0.01
per_device_train_batch_size: 4
num_train_epochs: 30
eval_strategy: epoch
save_strategy: epoch
early_stopping_patience: 10
