"""The `fraud` command. Heavy libraries are imported by the commands that need them."""
