"""`python -m steadyfit`."""

from steadyfit.cli import main

if __name__ == "__main__":
    main()
