# The state of a watch.

# The stamp is that of the evidence, or zero where there is none.
std_msgs/Header header
# The watch's name.
string name
# What it watches for.
string condition
# Whether the condition holds.
bool active
# How sure the model was that the condition holds, from 0 to 1.
float32 confidence
# The frame that last changed the state. Its camera is empty where there is none.
Evidence evidence
# Its cameras are silent, or too many of their keyframes went unchecked, to trust active.
bool unknown
