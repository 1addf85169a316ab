"""Defines the `fraud` command. Each subcommand imports its own heavy libraries."""
