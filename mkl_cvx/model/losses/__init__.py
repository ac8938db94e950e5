"""Losses on the margins."""
