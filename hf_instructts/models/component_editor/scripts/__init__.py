"""Scripts: plans in Python's syntax, as the network writes them. `data/scripted/README.md` defines the language."""
