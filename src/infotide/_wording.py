"""Lists and counts as messages give them."""

from collections.abc import Iterable


def list_some(names: Iterable[object], limit: int = 6) -> str:
    """List the first few names."""
    names = list(names)
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(repr(str(name)[:80]) for name in names[:limit]) + more


def counted(number: int, noun: str) -> str:
    """Return the likes of ``1 gene`` and ``2,467 genes``."""
    return f"{number:,} {noun}{'s' * int(number != 1)}"
