"""Draw docs/images/clusters.png: Iyer et al.'s (1999) serum response, in eight clusters.

Run as ``python -m benchmarks.readme_figure DATA``, where DATA holds iyer/iyer.tsv.
"""

import io
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import infotide as it

HOURS = [0, 0.25, 0.5, 1, 2, 4, 6, 8, 12, 16, 20, 24]


def main(data):
    table = it.read_table(data / "iyer/iyer.tsv")
    model = it.KLSOM(8, random_state=0).fit(table)
    figure = Figure((8, 3.2), layout="constrained")
    it.plot.cluster_panels(table, model, times=HOURS, unit="h", ax=figure.subplots(2, 4))
    it.plot.save(figure, png := io.BytesIO())
    # A palette keeps the file small.
    Image.open(png).convert("RGB").quantize(32).save("docs/images/clusters.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
