# One pass over the route.

# The memory's first is 1.
uint32 number
# The stamp of its first frame.
builtin_interfaces/Time start
# The stamp of its last.
builtin_interfaces/Time end
# Seconds from the memory's first frame to its start.
float64 offset
# Its length in seconds.
float64 duration
