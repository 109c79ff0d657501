"""Options and messages that the commands share. Nothing heavy is imported here."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

FILE = click.Path(exists=True, dir_okay=False)
FOLDER = click.Path(file_okay=False, writable=True)


def options(*decorators: Decorator) -> Decorator:
    """Join options into one decorator."""

    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


output_option = click.option(
    "-o", "--output", type=FOLDER, required=True, metavar="DIR", help="Folder for the results."
)
table_options = options(
    click.argument("table", type=FILE),
    click.option(
        "--scale",
        type=click.Choice(["counts", "linear", "log2", "ln", "log10"], case_sensitive=False),
        help="What the values are. Needed unless they are whole counts.",
    ),
    click.option(
        "--trust-scale", is_flag=True, help="Take --scale even if the values look like another."
    ),
    click.option(
        "--sheet", metavar="NAME", help="Sheet of a workbook.  [default: the first table]"
    ),
    click.option("--transpose", is_flag=True, help="The table has samples in rows."),
    click.option(
        "--repeated-ids",
        type=click.Choice(["keep", "sum", "mean"]),
        help="What to do with rows that share an id.  [default: keep]",
    ),
    click.option("--genes", type=FILE, help="Use only the genes listed here, one to a line."),
)
# These are the arguments of infotide.data.read_design.
design_options = options(
    click.option(
        "--samples",
        type=FILE,
        metavar="SHEET",
        help="Sample sheet: sample, time, and optionally condition and replicate.",
    ),
    click.option("--times", metavar="0,7,14", help="A time for each column, if names lack them."),
    click.option(
        "--columns",
        multiple=True,
        metavar="GLOB",
        help="Use only these columns, such as 'alpha_*'. May be repeated.",
    ),
    click.option("--time-column", metavar="NAME", help="Column of times in the sheet, or in obs."),
    click.option("--condition-column", metavar="NAME", help="Likewise for conditions, or 'none'."),
    click.option("--replicate-column", metavar="NAME", help="Likewise for replicates, or 'none'."),
)
run_options = options(
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0),
        default=0,
        show_default=True,
        metavar="N",
        help="Random seed.",
    ),
    click.option(
        "-j", "--jobs", "n_jobs", type=int, metavar="N", help="Threads.  [default: all cores]"
    ),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, so that the others keep their Python defaults."""
    return {name: value for name, value in options.items() if value not in (None, (), [])}


def say(text: str) -> None:
    """Print text. Control characters from a user's file never reach the terminal."""
    click.echo(_printable(text))


def _printable(text: str) -> str:
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


@contextmanager
def working() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows the current step, and turn bad input into one message."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    try:
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as progress:
            task = progress.add_task("Starting")
            yield lambda step: progress.update(task, description=_printable(step))
    except (ValueError, OSError) as error:
        raise click.ClickException(_printable(str(error))) from None
    except MemoryError as error:
        raise click.ClickException(f"Out of memory. {error}") from None
