"""Newton's method for losses that have a curvature."""
