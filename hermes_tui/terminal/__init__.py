"""The terminal itself: its driver, keys and desktop. Only this package uses Textual's private names."""
