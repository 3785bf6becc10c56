"""Searches, questions and watches."""
