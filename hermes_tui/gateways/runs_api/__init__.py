"""The HTTP runs API, which speaks the routes and events of Hermes Agent's."""
