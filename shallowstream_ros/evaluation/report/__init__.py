"""One self-contained HTML page about a memory or an evaluation."""
