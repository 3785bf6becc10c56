"""What is used beside the node: the player, the demo, the soak, and the doctor's look at the graph."""
