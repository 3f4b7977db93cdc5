"""The `pumice` command, and those of its subcommands that need more than a function."""
