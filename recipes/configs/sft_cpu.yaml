# Universal, Adapt or Transfer in a few CPU minutes for each domain, as in the benchmark.
num_layers: 2
quantizer_steps: 200
