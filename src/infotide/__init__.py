"""Temporal patterns in gene expression, by KL clustering and mutual information.

Importing the package loads nothing heavy: each name loads its module on first use.
"""

from importlib import import_module

_HOMES: dict[str, str] = {
    "KLSOM": "cluster",
    "TemporalMI": "temporal",
    "TemporalPatterns": "temporal",
    "MINetwork": "network",
    "analyze": "analysis",
    "analyze_anndata": "analysis",
    "entropy_variation": "information",
    "kl_divergence": "divergence",
    "mutual_info": "information",
    "mutual_info_scores": "information",
    "mutual_info_test": "information",
    "nearest_profiles": "divergence",
    "pairwise_divergence": "divergence",
    "pairwise_mutual_info": "information",
    "quadtree_boxes": "information",
    "read_table": "data",
    "show_config": "_config",
}
_SUBPACKAGES = ("analysis", "cluster", "data", "network", "plot", "report", "temporal")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name in _HOMES:
        value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    elif name in _SUBPACKAGES:
        value = import_module(f"{__name__}.{name}")
    elif name == "__version__":
        value = import_module("importlib.metadata").version(__name__)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
