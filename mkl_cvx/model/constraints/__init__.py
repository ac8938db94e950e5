"""Constraints on the kernel weights."""
