# The reply to a question.

# The reply is neither a yes nor a no, such as a description.
uint8 NONE=0
# Yes.
uint8 YES=1
# No, or not seen.
uint8 NO=2
# The memory cannot tell, and the text says why. Do not take it for a no.
uint8 UNKNOWN=3

# The answer in words.
string text
# The index of the chosen answer, or -1 without choices.
int32 choice -1
# Whether history was searched.
bool retrieved
# The retrieval gate's logit. The higher it is, the more the question seems to need history.
float32 gate_score
# Whether the memory seems to hold what was asked about. False with UNKNOWN.
bool found
# The chance that the thing was there, from 0 to 1.
float32 seen
# The stamp up to which frames had been indexed.
builtin_interfaces/Time indexed_until
# The frames that the model was shown, best match first.
Evidence[] evidence
# Where the time went.
Timing timing
# NONE, YES, NO or UNKNOWN. Check it before acting on the answer.
uint8 verdict
# The chance that the reply is right, from 0 to 1.
float32 confidence
# The question as it was read.
string understood
# The words that could not be used.
string[] unread
# The sightings that the reply rests on, with their positions and goals, and without JPEGs.
Sighting[] sightings
# How many keyframes have arrived and are not searchable yet.
uint32 pending
# The spans of the scope that the memory lacks.
Gap[] gaps
# The thing that was seen, to give as a follow-up's subject. Empty if there is none, or several.
string subject
# The memories of a fleet that the reply had to do without, each as "name: cause".
string[] left_out
