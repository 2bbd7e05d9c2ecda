"""Getting a user started: the first run's set-up, and the checks behind `doctor`."""
