# The paper's design on the activity data: patch codes only, and all of GPT-2, fully tuned. It wants a GPU.
# Pass --quantizer with the result of quantizer_har.yaml.
num_layers: 0
tuning: full
learn_from_labels: false
lr_scheduler_type: cosine
weight_decay: 0.01
per_device_train_batch_size: 64
num_train_epochs: 15
