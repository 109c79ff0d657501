"""Run each job beside its peers, and write the tables and the chart that the manual shows.

    python -m benchmarks.compare [PATTERN ...]

Patterns such as 'S*' choose jobs by key. The other jobs keep their last results, in build/.
"""

import json
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks import peers_clustering, peers_information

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
        "speed-up": f"{figure(row['gain'])}x",
        "target": f"{target:g}x{missed}" if target else "",
        "share of the limit": f"{row['share']:.0%}" if row["share"] else "",
    }


def markdown(rows):
    lines = [cells(row) for row in rows]
    names = [name for name in lines[0] if any(line[name] for line in lines)]
    table = [names, ["---"] * len(names), *([line[name] for name in names] for line in lines)]
    text = "".join(f"| {' | '.join(line)} |\n" for line in table)
    if "target" in names:
        return text
    gains = [row["gain"] for row in rows]
    return (
        f"{text}\nThe geometric mean is {figure(geometric_mean(gains))}x, and infotide is slower "
        f"in {sum(gain < 1 for gain in gains)} of {len(gains)} cells.\n"
    )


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


def main(patterns):
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    RESULTS.parent.mkdir(exist_ok=True)
    for table, races in TABLES.items():
        for key, race in races.items():
            if any(fnmatchcase(key, pattern) for pattern in patterns):
                results[key] = measure(race(), repeat=5 if table == "headline" else 3)
                RESULTS.write_text(json.dumps(results))
                print(*cells(results[key]).values(), sep=" | ", flush=True)
        if races.keys() <= results.keys():
            rows = [results[key] for key in races]
            (ROOT / f"docs/benchmarks/{table}.txt").write_text(markdown(rows))
            if table == "headline":
                chart(rows, ROOT / "docs/images/speed.png")


if __name__ == "__main__":
    main(sys.argv[1:] or ["*"])
