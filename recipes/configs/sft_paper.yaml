# The paper's supervised stage: all of GPT-2, fully tuned. It wants a GPU.
# One domain: pass --quantizer with the result of quantizer_paper.yaml.
# Universal: pass --model_name_or_path with the result of pretrain_paper.yaml, its data and its --domain names.
# Adapt: go on from that with one domain, and with --learning_rate 1e-5 --projector_learning_rate 1e-5.
model_name_or_path: openai-community/gpt2
num_layers: 0
tuning: full
vocabulary_stride: 1
learn_from_labels: false
learning_rate: 5.0e-5
projector_learning_rate: 5.0e-5
lr_scheduler_type: cosine
adam_beta2: 0.999
weight_decay: 0.01
num_train_epochs: 15
