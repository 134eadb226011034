"""The classifier, a language model that reads codes and context."""
