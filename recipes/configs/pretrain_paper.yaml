# The paper's cross-domain pre-training: all of GPT-2, fully tuned. It wants a GPU.
# Give the data as: --dataset_name EEG ECG HAR FD RWC. sft_paper.yaml goes on from the result.
model_name_or_path: openai-community/gpt2
num_layers: 0
tuning: full
vocabulary_stride: 1
learning_rate: 5.0e-5
projector_learning_rate: 5.0e-5
lr_scheduler_type: cosine
adam_beta2: 0.999
weight_decay: 0.01
num_train_epochs: 15
# Its tokenizers' shapes. To train them on its schedule too, use quantizer_paper.yaml and name each as `quantizer`.
learn_from_labels: false
restart_dead_codes: false
tcn_blocks: 8
tcn_dropout: 0.1
quantizer_steps: 10000
domain: [eeg, ecg, har, fd, rwc]
domain_settings:
  eeg: {codebook_size: 256, patch_size: 25, task: Name the sleep stage in this EEG.}
  ecg: {codebook_size: 128, patch_size: 40, task: List the findings in this ECG., context_columns: [age, sex]}
  har: {codebook_size: 256, patch_size: 1, task: Name the activity that these motion sensors record.}
  fd: {codebook_size: 512, patch_size: 40, task: Name the state of the bearing from its vibration.}
  rwc: {codebook_size: 384, patch_size: 32, task: Say whether a right whale calls in this sound.}
