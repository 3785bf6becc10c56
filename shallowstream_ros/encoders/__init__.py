"""Encoders, which turn frames into keys and text into probes, and the profiles that they are fitted with."""
