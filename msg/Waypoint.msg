# A keyframe on the route.

# The keyframe's id.
uint64 id
# Its run.
uint64 run
# Its camera's topic.
string camera
# When it was taken.
builtin_interfaces/Time stamp
# Seconds from the memory's first frame.
float64 offset
# An index into the levels, or -1 if it has no pose.
int32 level
# The robot's x, in that level's frame.
float64 x
# Its y.
float64 y
# Radians anticlockwise from the x axis.
float64 heading
