"""Shell scripts, job files, Dockerfiles, Makefiles and a notebook's `!` lines."""
