# A remembered frame.

# Names the keyframe in a Scope. 0 for a camera's newest frame if that is not a keyframe.
uint64 id
# Rises at each restart and clock jump. Stamps and odometry poses compare only within a run.
uint32 run
# The camera's topic.
string camera
# The camera's optical frame.
string frame_id
# The width of the camera's image in pixels.
uint32 width
# The height of the camera's image in pixels.
uint32 height
# When the frame was taken.
builtin_interfaces/Time stamp
# When the camera last showed this view.
builtin_interfaces/Time last_seen
# How well the frame matches. Higher is better; scores compare only within one reply.
float32 score
# The frame was chosen for being new, not found by a search.
bool recent
# Whether the pose is known.
bool has_pose
# Where the robot was, not where the object was.
geometry_msgs/PoseStamped pose
# The best-matching part, in the camera's pixels. All zero where there is none.
sensor_msgs/RegionOfInterest region
# A JPEG of the whole view, upright and scaled down. Empty unless it was asked for.
sensor_msgs/CompressedImage image
# The robot or recording that it came from.
string source
# Seconds from the memory's first frame.
float64 offset
# Its event: a run of keyframes that show much the same.
uint64 event
# Degrees clockwise by which the camera's pixels were turned to make the image.
uint16 rotation
