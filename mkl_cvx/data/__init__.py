"""What users bring, checked once: labels, tables, stacks, views, and their files."""
