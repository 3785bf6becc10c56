# A span of time in which a thing was in view.

# Its best frame. The region is where the thing is in it.
Evidence evidence
# When the thing came into view.
builtin_interfaces/Time start
# When it was last in view.
builtin_interfaces/Time end
# How likely it is that this is the thing that was asked for, from 0 to 1.
float32 confidence
# The robot or recording that saw it.
string source
# The named place that it is in. Empty where there is none.
string place
# Whether the thing's own position is known, which needs depth.
bool has_position
# Where the thing was.
geometry_msgs/PointStamped position
# Whether there is a goal, which needs the robot's poses.
bool has_goal
# A pose that the robot has held, near the thing and turned to face it.
geometry_msgs/PoseStamped goal
# Why there is no goal. Empty where there is one.
string no_goal
# The id of the thing, or 0 where it is not followed as one.
uint64 thing
# Whether its spot has since been in view without it.
bool gone
# When its spot was last looked at. Zero where that is not known.
builtin_interfaces/Time checked
# Why there is no position. Empty where there is one.
string no_position
# Metres along the floor from the goal to the position. 0 without both.
float32 goal_distance
