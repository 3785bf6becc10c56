"""The parts put together, the one loop that runs them, and the two ways to drive it."""
