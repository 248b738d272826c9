"""One module for each command. Each has `run(args)`, and is imported only when its command is chosen."""
