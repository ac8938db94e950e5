"""Penalties on the kernel weights."""
