"""Reading bags: one file for each storage format, and the source that joins them."""
