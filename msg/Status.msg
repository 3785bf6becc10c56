# How a request ended. The rest of a reply is filled only with OK.

# It was done.
uint8 OK=0
# A field has a bad value. The message names it.
uint8 INVALID=1
# The model is not loaded, or the node is not configured.
uint8 NOT_READY=2
# There is no frame to answer from.
uint8 EMPTY=3
# Too many requests are waiting. Try again later.
uint8 BUSY=4
# It ran past its time-out.
uint8 TIMEOUT=5
# The caller cancelled it, or the node was stopped.
uint8 CANCELLED=6
# The model or the disk failed.
uint8 FAILED=7

# One of the codes above.
uint8 code
# One line that names the cause. Empty with OK.
string message
