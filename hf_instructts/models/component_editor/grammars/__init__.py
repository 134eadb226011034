"""Grammars turn the words that the network marked into exact values. Each must account for every one of its words."""
