"""Reading profiler traces."""
