"""Saved models. docs/saved-models.md states the schema of the document that a file holds.

`estimator`, `bank` and `settings` map our objects to and from that document, which is plain data.
`archive` writes and reads it, and `older` converts the documents of formats 1 to 3 to it.
"""
