"""The commands. Each module defines a function `command`, which takes the name of the module."""
