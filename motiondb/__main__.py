"""`python -m motiondb` is the `motiondb` command."""

from motiondb.cli import main

if __name__ == "__main__":
    main()
