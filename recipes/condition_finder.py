"""Retrain the condition finder: `python recipes/condition_finder.py --output_dir out/finder --wordnet FOLDER`."""

from hf_instructts.training.condition_finder import main

if __name__ == "__main__":
    main()
