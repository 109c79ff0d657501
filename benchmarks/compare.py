"""Run each job beside its peers, and write the tables and the chart that the manual shows.

    python -m benchmarks.compare [PATTERN ...]

Patterns such as 'S*' choose jobs by key. The other jobs keep their last results, in build/. The
tables are of this processor's fastest build, with a column for any other that has run every job.
"""

import json
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks import peers_clustering, peers_information
from infotide import _kernels

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "build/compare.json"
TABLES = {
    "headline": peers_clustering.RACES | peers_information.RACES,
    "sweep-clustering": peers_clustering.SWEEP,
    "sweep-information": peers_information.SWEEP,
}


def measure(race, repeat):
    ours, peer, theirs = race.run(repeat)
    return {
        "job": f"{race.name}: {race.job}" if race.target else race.job,
        "ours": ours,
        "peer": peer,
        "theirs": theirs,
        "gain": theirs / ours,
        "target": race.target,
        "share": race.limit() / ours,
    }


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 1 else f"{value:#.2g}"


def cells(row):
    target = row["target"]
    missed = ", missed" if target and row["gain"] < target else ""
    return {
        "job": row["job"],
        "infotide (ms)": figure(1e3 * row["ours"]),
        "fastest peer (ms)": f"{row['peer']} {figure(1e3 * row['theirs'])}",
        "target": f"{target:g}x" if target else "",
        "speed-up": f"{figure(row['gain'])}x{missed}",
        "share of the limit": f"{row['share']:.0%}" if row["share"] else "",
    }


def summary(rows):
    gains = [row["gain"] for row in rows]
    return (
        f"the geometric mean is {figure(geometric_mean(gains))}x, and infotide is slower "
        f"in {sum(gain < 1 for gain in gains)} of {len(gains)} cells."
    )


def markdown(rows, held):
    """Return the table of ``rows``, with the same jobs' speed-ups ``held`` to other builds."""
    lines = [cells(row) for row in rows]
    for build, others in held.items():
        for line, row in zip(lines, others, strict=True):
            line[f"held to {build.upper()}"] = cells(row)["speed-up"]
    names = [name for name in lines[0] if any(line[name] for line in lines)]
    table = [names, ["---"] * len(names), *([line[name] for name in names] for line in lines)]
    text = "".join(f"| {' | '.join(line)} |\n" for line in table)
    if "target" in names:
        return text
    notes = [f"Held to {build.upper()}, {summary(held[build])}\n" for build in held]
    return f"{text}\nIn all, {summary(rows)}\n{''.join(notes)}"


def chart(rows, path):
    canvas = Figure((8.5, 1 + 0.36 * len(rows)), layout="constrained")
    ax = canvas.subplots()
    places, gains = range(len(rows)), [row["gain"] for row in rows]
    ax.barh(places, [gain - 1 for gain in gains], 0.6, left=1, color="#0072B2")
    ax.plot([row["target"] for row in rows], places, "|", color="#D55E00", ms=16, mew=2)
    for place, row in zip(places, rows, strict=True):
        end = max(row["gain"], row["target"], 1)
        ax.text(1.12 * end, place, f"{figure(row['gain'])}x {row['peer']}", va="center", size=8)
    ax.axvline(1, color="black", lw=0.8)
    ax.set_yticks(places, [row["job"] for row in rows], size=8)
    ax.set(xscale="log", xlim=(0.4, 30 * max(gains)), ylim=(len(rows) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:,g}x")
    ax.set_xlabel("speed-up over the peer (orange: target)")
    ax.spines[["top", "right"]].set_visible(False)
    canvas.savefig(path, dpi=110)


def publish(table, results):
    """Write a table, once the fastest build has run all of its jobs."""
    keys = TABLES[table].keys()
    builds = {
        build: [found[key] for key in keys]
        for build, found in results.items()
        if keys <= found.keys()
    }
    if rows := builds.pop(_kernels.supported_instruction_sets()[-1], None):
        (ROOT / f"docs/benchmarks/{table}.txt").write_text(markdown(rows, builds))
        if table == "headline":
            chart(rows, ROOT / "docs/images/speed.png")


def main(patterns):
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    found = results.setdefault(_kernels.instruction_set, {})
    RESULTS.parent.mkdir(exist_ok=True)
    for table, races in TABLES.items():
        for key, race in races.items():
            if any(fnmatchcase(key, pattern) for pattern in patterns):
                found[key] = measure(race(), repeat=5 if table == "headline" else 3)
                RESULTS.write_text(json.dumps(results))
                print(*cells(found[key]).values(), sep=" | ", flush=True)
        publish(table, results)


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
