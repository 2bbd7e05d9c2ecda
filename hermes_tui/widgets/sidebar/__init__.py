"""What the sidebar holds and how it is drawn, which the first paint can spare."""
