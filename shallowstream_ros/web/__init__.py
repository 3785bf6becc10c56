"""The operator's page, and the HTTP API behind it. Both are thin faces on a `Backend`."""
