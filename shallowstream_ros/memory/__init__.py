"""Keyframes, events, the store, the index and compression."""
