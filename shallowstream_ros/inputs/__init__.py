"""Messages, bags and videos in; frames and poses out."""
