"""Other projects' formats and conventions."""
