"""Pre-train across domains: `accelerate launch recipes/pretrain.py --dataset_name A B --output_dir out/base`."""

from hf_instructts.training.pretrain import main

if __name__ == "__main__":
    main()
