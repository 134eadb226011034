"""Train a classifier: `accelerate launch recipes/sft.py --dataset_name DATA --output_dir out/classifier`."""

from hf_instructts.training.classifier import main

if __name__ == "__main__":
    main()
