# Limits a request to part of the memory. Empty or zero means no limit.

# Camera topics.
string[] cameras
# Keyframes, by the id in their Evidence.
uint64[] ids
# Frames in view at this time or later.
builtin_interfaces/Time start
# Frames in view at this time or earlier.
builtin_interfaces/Time end
# Frames in view during this many seconds before the newest frame.
float32 last_seconds
# The centre of a place. An empty frame_id means the coordinate frame of the newest pose.
geometry_msgs/PointStamped near
# Frames taken with the robot within this many metres of the centre.
float32 radius
# Robots or recordings, by the source in their Evidence.
string[] sources
