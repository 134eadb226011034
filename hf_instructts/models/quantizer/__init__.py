"""The quantizer, which turns a series into codes."""
