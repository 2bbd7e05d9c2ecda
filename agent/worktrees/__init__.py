"""Git worktrees, which give a session a folder and a branch of its own."""
