"""The shallowstream command, one file for each subcommand."""
