"""What the model is told: the system prompt, notices and compaction."""
