# The paper's system at a size and budget for a CPU. editor_paper.yaml has the paper's own settings.
decoder: paper
paraphrases: none
scaling: global
embedding_size: 192
num_layers: 2
max_steps: 1000
first_phase: 0.1
learning_rate: 2.0e-3
weight_decay: 1.0e-4
