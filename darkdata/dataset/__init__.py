"""The in-memory model that every format is read into, and the operations on it."""
