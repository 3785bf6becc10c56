"""Replays recordings with labelled questions, scores the answers, and calibrates profiles."""
