"""Files, options and terminal output, which compiling, running and the commands all use."""
