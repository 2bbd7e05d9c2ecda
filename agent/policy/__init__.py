"""What needs the user's approval."""
