"""A module for each command, whose `run` takes the options that `cli.interface` declares."""
