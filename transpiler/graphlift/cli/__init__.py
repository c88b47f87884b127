"""The `graphlift` command."""

from .commands import main
