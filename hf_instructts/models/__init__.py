"""Models and pipelines. The folder is flat and self-contained, because checkpoints carry a copy of its code."""
