"""The native backend: a whole Program as one function of machine code."""
