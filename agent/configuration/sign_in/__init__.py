"""Signing in through a browser, and keeping what comes of it. The modules here load only when they are used."""
