"""The default weighting: a small trained prior that reads each pair in the light of the stream's own profile."""
