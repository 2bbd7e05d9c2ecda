"""The Agent Client Protocol, for editors, on its official SDK."""
