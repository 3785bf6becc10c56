"""A frame's way in: its place in time, the choice of keyframes, the queues, and indexing."""
