"""Running a model on this machine."""
