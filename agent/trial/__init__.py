"""The paired trial that measures whether a template helps."""
