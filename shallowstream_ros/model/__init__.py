"""The vision-language model: its families, and the prefill and decode loop that they share."""
