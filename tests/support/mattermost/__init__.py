"""A strict stand-in for a Mattermost server, and simulated people who use it or a real one."""
