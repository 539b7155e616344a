"""The `proofplane` command. Modules import what a command needs inside it, so that `--help` stays quick."""
