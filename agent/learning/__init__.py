"""Memory, skills, the background review, and the journal that can undo all three."""
