# A span of one camera that the memory lacks. "Not seen" holds only outside the gaps.

# The camera's topic.
string camera
# When the span starts.
builtin_interfaces/Time start
# When it ends.
builtin_interfaces/Time end
# thinned, dropped, damaged, silent, or pending (not yet indexed).
string cause
# Seconds from the memory's first frame to its start.
float64 offset
# How many of its seconds are lacking. It is less than its length where some frames remain in it.
float64 missing
# The robot or recording that the camera belongs to.
string source
