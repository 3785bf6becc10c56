"""The models that look at frames and write words about them."""
