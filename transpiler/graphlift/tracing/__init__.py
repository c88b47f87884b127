"""What a trace is made of: the view of outside state and its guards, the journal, and merges."""
