"""Files and frames to columns, in pieces."""
