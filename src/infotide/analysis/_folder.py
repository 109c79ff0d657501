"""A result folder, which is replaced whole or not at all, and its record, run.json."""

import json
import os
import platform
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from infotide.data import FilePath

FORMAT_VERSION = 1
RECORD = "run.json"
_PACKAGES = ("infotide", "numpy", "scipy", "pandas", "scikit-learn")


def read_record(folder: Path) -> dict[str, Any]:
    """Return the folder's run.json, or nothing if infotide wrote none there."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        files, number = record["files"], record["format_version"]
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}
    if number != FORMAT_VERSION or not isinstance(files, list):
        raise ValueError(
            f"{folder / RECORD} has format_version {number!r}, and this infotide reads "
            f"{FORMAT_VERSION}. Upgrade infotide, or use another folder."
        )
    return record


@contextmanager
def result_folder(
    folder: FilePath, record: Mapping[str, Any], inputs: Iterable[object] = ()
) -> Iterator[Path]:
    """Yield an empty directory, whose files then replace the earlier result in `folder`.

    Only files that the earlier run.json lists are replaced or removed. If anything fails, the
    folder is left as it was.

    Parameters
    ----------
    folder : str or path
    record : mapping
        The content of run.json, with the name of its ``command``. The format's version, the
        packages' versions and the list of files are added.
    inputs : iterable
        What the run read. Paths among them are never replaced.
    """
    folder = Path(folder).expanduser()
    earlier = read_record(folder)
    if earlier and earlier.get("command") != record["command"]:
        raise ValueError(
            f"{folder} holds a result of 'infotide {earlier.get('command')}'. Use another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".infotide-", dir=folder) as scratch:
        stage, backup = Path(scratch, "new"), Path(scratch, "old")
        stage.mkdir()
        yield stage
        files = sorted(p.relative_to(stage).as_posix() for p in stage.rglob("*") if p.is_file())
        versions = {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES}
        full = {"format_version": FORMAT_VERSION, **record, "versions": versions, "files": files}
        text = json.dumps(plain(full), indent=2, ensure_ascii=False, allow_nan=False)
        (stage / RECORD).write_text(text + "\n", "utf-8", "backslashreplace")

        new = [*files, RECORD]
        old = _own_files(folder, earlier)
        _check_replaceable(folder, old, new, inputs)
        _move_all(
            [(folder / name, backup / name) for name in old]
            + [(stage / name, folder / name) for name in new]
        )
    for parent in {(folder / name).parent for name in old} - {folder}:
        with suppress(OSError):  # it still holds files
            parent.rmdir()


def plain(value: Any) -> Any:
    """Return a value in the types that JSON has, with None for NaN and infinity."""
    if isinstance(value, pd.DataFrame):
        return plain(value.to_dict("records"))
    if isinstance(value, Mapping | pd.Series):
        return {str(key): plain(item) for key, item in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    return value if isinstance(value, int | str | None) else str(value)


def _own_files(folder: Path, record: Mapping[str, Any]) -> list[str]:
    """Return the record's files that exist, and that lie inside the folder."""
    names = dict.fromkeys([RECORD, *map(str, record["files"])]) if record else {}
    return [
        name
        for name in names
        if (folder / name).is_file()
        and (folder / name).parent.resolve().is_relative_to(folder.resolve())
        and not Path(name).is_absolute()
        and ".." not in Path(name).parts
    ]


def _check_replaceable(
    folder: Path, old: list[str], new: list[str], inputs: Iterable[object]
) -> None:
    for name in new:
        if name not in old and os.path.lexists(folder / name):
            raise ValueError(
                f"{folder / name} is not from an earlier result, and would be overwritten. "
                "Move it, or use another folder."
            )
    read = {Path(i).expanduser().resolve() for i in inputs if isinstance(i, str | os.PathLike)}
    for name in old:
        if (folder / name).resolve() in read:
            raise ValueError(f"{folder / name} is an input of this run. Use another folder.")


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename every file, or else put them all back."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                os.replace(target, source)
        raise
