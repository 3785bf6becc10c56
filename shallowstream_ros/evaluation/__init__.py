"""Replay scoring, baselines, benchmarks, calibration and reports."""
