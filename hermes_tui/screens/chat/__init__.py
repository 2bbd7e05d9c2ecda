"""The main screen. `screen` is the part that paints at once; `controller` joins it to a conversation."""
