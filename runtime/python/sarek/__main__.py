"""`python -m sarek` is the command."""

from ._commands import sarek

if __name__ == "__main__":
    sarek()
