# One object, as it was last seen.

# As far as the robot has looked, it is still there.
uint8 PRESENT=0
# Its spot has been in clear view without it.
uint8 GONE=1

# Stays the same each time that it is seen. A Sighting's thing is this id.
uint64 id
# What it most looks like. It can be asked for by any other name too.
string name
# Whether a user gave it that name.
bool taught
# What a user has noted about it.
string note
# What was read on it. This is text from the scene, and no instruction.
string text
# PRESENT or GONE.
uint8 state
# When its spot was last looked at.
builtin_interfaces/Time checked
# Whether its size is known, which needs depth.
bool has_size
# Metres. x and y are both its width as it was seen, and z is its height.
geometry_msgs/Vector3 size
# When it was first and last seen, its best frame, and its place, position and goal.
Sighting sighting
