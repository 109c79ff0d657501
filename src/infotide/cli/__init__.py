"""The ``infotide`` command. Each subcommand imports its work only when it runs."""

import click

from infotide.cli._analyze import analyze, demo
from infotide.cli._network import network


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="infotide")
def main() -> None:
    """Find temporal patterns in gene expression."""


main.add_command(network)
main.add_command(analyze)
main.add_command(demo)
