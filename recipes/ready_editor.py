"""Retrain the ready editor: `accelerate launch recipes/ready_editor.py --output_dir out/ready_editor`."""

from hf_instructts.training.ready_editor import main

if __name__ == "__main__":
    main()
