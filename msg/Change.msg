# What has become of one thing.

# It is at a spot that was seen empty.
uint8 APPEARED=0
# Its spot has been in clear view without it.
uint8 GONE=1
# It is the same thing, by its look, at a new spot.
uint8 MOVED=2
# It looks different at the same spot, as a door does that is now open.
uint8 ALTERED=3

# APPEARED, GONE, MOVED or ALTERED.
uint8 kind
# The thing, as it was last seen.
Thing thing
# The named place in which it was last seen, if any.
string place
# A frame from before, whose region marks the thing or its empty spot.
Evidence before
# The same from after.
Evidence after
# False if it was not there before, or without depth.
bool has_old_position
# Where it was.
geometry_msgs/PointStamped old_position
# False if it has gone, or without depth.
bool has_new_position
# Where it is.
geometry_msgs/PointStamped new_position
# How sure the change is, from 0 to 1.
float32 confidence
