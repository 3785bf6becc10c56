# A camera that the memory has frames of, or that the node listens to.

# Its topic.
string name
# Whether its frames are arriving.
bool sending
# Whether the node listens to it. The memory may also hold cameras that the robot no longer has.
bool followed
