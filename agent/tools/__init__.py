"""What the model can do: one tool a file."""
