# Universal, Adapt or Transfer in a few CPU minutes for each domain.
num_layers: 2
quantizer_steps: 200
