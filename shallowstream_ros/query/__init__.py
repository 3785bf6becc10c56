"""The retrieval gate, selection and prompt assembly."""
