"""Run the command as ``python -m infotide``."""

from infotide.cli import main

if __name__ == "__main__":
    main(prog_name="infotide")
