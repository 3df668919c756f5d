"""Reads each export format strictly, into one form that can be compared with the source trace."""
