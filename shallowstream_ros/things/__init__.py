"""What was seen and where: the second look, sightings, positions, places and scenes."""
