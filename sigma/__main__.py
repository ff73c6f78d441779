"""`python -m sigma` is the `sigma` command."""

from sigma.cli import main

if __name__ == "__main__":
    main()
