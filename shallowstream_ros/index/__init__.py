"""Search over the stored keys: the tree, the flat scan and the scoring kernels."""
