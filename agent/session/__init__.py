"""The parts of one live session: its turns, inbox, approvals, snapshots and side questions."""
