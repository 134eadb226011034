# The paper's tokenizer for its activity data: reconstruction only, one code for each time step.
# Its other sets have (codebook_size, patch_size) of: ECG 128, 40; EEG 256, 25; bearings 512, 40; whale calls 384, 32.
learn_from_labels: false
restart_dead_codes: false
patch_size: 1
codebook_size: 256
tcn_blocks: 8
tcn_dropout: 0.1
learning_rate: 5.0e-4
weight_decay: 1.0e-5
max_grad_norm: 5.0
per_device_train_batch_size: 32
num_train_epochs: 60
