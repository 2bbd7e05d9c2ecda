"""How front ends reach a session: one way in for typed text, and one way out for what to show."""
