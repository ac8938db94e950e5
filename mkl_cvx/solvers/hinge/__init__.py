"""The working-set method for the hinge."""
