"""Slow, independent solvers to check and compare with."""
