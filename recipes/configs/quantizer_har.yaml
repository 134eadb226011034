# The paper's tokenizer for the activity data, in large batches. It wants a GPU.
learn_from_labels: false
patch_size: 1
tcn_blocks: 8
tcn_dropout: 0.1
per_device_train_batch_size: 256
max_steps: 1500
