"""Routing, the gate, a handler for each kind of question, and watches."""
