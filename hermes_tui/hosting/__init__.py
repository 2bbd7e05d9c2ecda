"""Sessions across processes: each process serves the sessions that it holds, and an app can attach to any."""
