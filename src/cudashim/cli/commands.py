"""The subcommands' names and summaries. Any other first word is a compiler."""

COMMANDS = {
    "run": "run a build with every compiler call corrected",
    "env": "the same for a whole shell, by eval",
    "toolkit": "list this machine's toolkits, download one, or remove a download",
    "shims": "print the shim directory, creating it if needed",
    "explain": "show a command's search order before and after, and why",
    "doctor": "check this shell's toolkits and environments",
    "audit": "check which headers a finished build really used",
    "compdb": "write compile_commands.json as the compilers see it",
    "bundle": "make a source that NVRTC compiles with no search path",
    "config": "print the effective policy and where each part came from",
    "completion": "print a completion script for bash, zsh or fish",
}
