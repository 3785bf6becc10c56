"""The parts put together, the one loop that runs them, and the two ways to drive it."""

import os

# By default torch's threads spin while they wait, and one busy neighbour then makes it four times as slow.
# OpenMP reads this when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
