"""Train an editor: `accelerate launch recipes/editor.py --dataset_name DATA --output_dir out/editor`."""

from hf_instructts.training.editor import main

if __name__ == "__main__":
    main()
