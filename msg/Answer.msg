# The reply to a question.

# The answer in words.
string text
# The index of the chosen answer, or -1 without choices.
int32 choice -1
# Whether history was searched.
bool retrieved
# The retrieval gate's logit. The higher it is, the more the question seems to need history.
float32 gate_score
# Whether the memory seems to hold what was asked about. Check it before acting on the answer.
bool found
# The same, from 0 to 1.
float32 seen
# The stamp up to which frames had been indexed.
builtin_interfaces/Time indexed_until
# The frames that the model was shown, best match first.
Evidence[] evidence
# Where the time went.
Timing timing
