"""Machine code that every program shares: the thread pool, workspaces and the bridge to Python."""
