"""The memory on disk. All the SQL is here."""
