"""Row sources: the ways to list rows, offsets and weights in blocks."""
