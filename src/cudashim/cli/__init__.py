"""The subcommands: one module each, with `configure(parser)` and `main(options, machine)`."""
