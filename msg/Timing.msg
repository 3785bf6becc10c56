# Where one request's time went, in milliseconds.

# The stamp is when the request was answered.
std_msgs/Header header
# Waiting for the model.
float32 queue_ms
# Reading the question and deciding whether it needs history.
float32 gate_ms
# Searching the index and choosing frames.
float32 search_ms
# Running the model at full depth on the chosen frames.
float32 prefill_ms
# From the request's arrival to the answer's first token.
float32 first_token_ms
# From the request's arrival to its reply.
float32 total_ms
