"""`python -m iwls` is the `iwls` command."""

from iwls.cli import main

if __name__ == "__main__":
    main()
