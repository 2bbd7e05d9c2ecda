"""One module for each `hermes-tui NAME`, with `add_arguments(parser)` and `async run(arguments, settings)`."""
