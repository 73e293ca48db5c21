"""`python -m jaxsemi` is the `jaxsemi` command."""

from jaxsemi.cli.main import main

if __name__ == "__main__":
    main()
