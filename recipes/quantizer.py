"""Train a quantizer: `accelerate launch recipes/quantizer.py --dataset_name DATA --output_dir out/quantizer`."""

from hf_instructts.training.quantizer import main

if __name__ == "__main__":
    main()
