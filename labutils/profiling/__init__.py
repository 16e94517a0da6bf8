"""Say where the time went in a profiler's trace. See docs/profile.md."""
