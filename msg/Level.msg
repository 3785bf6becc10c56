# One floor of one map, or of one run's odometry. Positions compare only within one.

# Its coordinate frame.
string frame_id
# The map's name. Empty for odometry.
string map_id
# The z of its lowest pose.
float64 height
# The runs whose poses are in its map, or the one whose odometry it is.
uint64[] runs
# Whether the robot can drive to its poses now.
bool current
# The named places on it.
NamedPlace[] places
