"""How a command is confined. `sandbox.Sandbox` is the way in; docs/sandbox.md says what is promised."""
