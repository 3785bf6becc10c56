"""VisualMemory, the scheduler and metrics."""
