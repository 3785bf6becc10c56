"""Public benchmarks. Each module turns one's annotations into questions, and results into its own files."""
