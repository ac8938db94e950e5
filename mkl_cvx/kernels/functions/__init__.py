"""Kernel functions and their algebra."""
