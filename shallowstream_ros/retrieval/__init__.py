"""Scores frames against a text, and chooses the evidence among them."""
