import io
import json
import os
import re
import shutil
import subprocess
from html import unescape
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from infotide import plot
from infotide.report import GeneSearch, Picture, Section, render

HOSTILE = [
    "</script><script>document.title='run'</script>",
    "<img src=x onerror=\"document.title='run'\">",
    "<!--<script>",
    "{{ 7 * 7 }}",
    "a&b \"c\" 'd' \\ \u2028 é",
    "__proto__",
    "(*[",
    "007",
]
IDS = [*HOSTILE, "abc10", "ABC1", "ENSG01.5"]

# Types each query as a user would, and leaves what the page showed in the DOM.
DRIVER = """<script>
const seen = {errors, linked: document.querySelector("#hits td").textContent, queries: []};
for (const text of %s) {
  query.value = text;
  query.dispatchEvent(new Event("input"));
  seen.queries.push([...hits.querySelectorAll("td:first-child")].map((td) => td.textContent));
}
hits.querySelectorAll("tbody tr")[1].click();
seen.titles = [...profile.querySelectorAll(".left")].map((text) => text.textContent);
seen.heights = [...profile.querySelectorAll("circle")].map((dot) => dot.cy.baseVal.value);
seen.band = profile.querySelector(".band").getBBox().height;
addEventListener("load", () => {
  seen.title = document.title;
  seen.widths = [...document.images].map((image) => image.naturalWidth);
  document.body.append(html("output", JSON.stringify(seen)));
});
</script>"""
QUERIES = [*HOSTILE, "nothing", "007, ensg01", "symbol3", "abc1"]


@pytest.fixture(scope="module")
def page():
    logs = np.outer(np.arange(len(IDS)) / 10, [-1, 0, 1, np.nan])
    table = pd.DataFrame({"gene": IDS, HOSTILE[0]: [f"Symbol{i}" for i in range(len(IDS))]})
    table["membership"] = np.nan
    clusters = np.tile([3, -1], (len(IDS), 1))
    conditions = {HOSTILE[1]: np.array([0, 1]), "b": np.array([2, 3])}
    search = GeneSearch(table, 2, 2**logs, clusters, np.array([0, 5, 0, 5]), conditions, HOSTILE[0])
    plot.save(Figure((1, 1)), png := io.BytesIO())
    numbers = pd.DataFrame({"n": [12345], "q": [0.012345]})
    blocks = [HOSTILE[0], HOSTILE, table, numbers, Picture(png.getvalue(), HOSTILE[1])]
    return render(HOSTILE[0], {HOSTILE[1]: HOSTILE[0]}, search, [Section(HOSTILE[1], blocks)])


@pytest.fixture(scope="module")
def seen(page, tmp_path_factory):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    folder = tmp_path_factory.mktemp("browser")
    watch = "<script>const errors = []; onerror = (message) => errors.push(message)</script>"
    driver = DRIVER % json.dumps(QUERIES).replace("<", r"\u003c")
    driven = page.replace("<body>", "<body>" + watch).replace("</body>", driver + "</body>")
    (folder / "report.html").write_text(driven, "utf-8")
    address = f"{(folder / 'report.html').as_uri()}#gene={quote(HOSTILE[1])}"
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [chromium, "--headless", "--no-sandbox", f"--user-data-dir={folder}", *offline]
    command += ["--dump-dom", address]
    env = os.environ | {"LD_PRELOAD": ""}  # Chromium cannot run under the sanitizers' runtime
    dom = subprocess.check_output(command, encoding="utf-8", timeout=60, env=env)
    return json.loads(unescape(re.search("<output>(.*)</output>", dom, re.DOTALL)[1]))


def test_the_page_needs_no_other_file(page):
    targets = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert targets
    assert all(target.startswith(("data:", "#")) for target in targets)


def test_numbers_are_rounded_for_reading(page):
    assert "<td>12,345</td><td>0.0123</td>" in page


def test_hostile_text_stays_text_and_can_be_found(seen):
    assert seen["errors"] == []
    assert seen["title"] == HOSTILE[0]
    assert seen["widths"] == [200]
    assert seen["linked"] == HOSTILE[1]
    assert seen["queries"][: len(HOSTILE)] == [[name] for name in HOSTILE]


def test_the_search_takes_lists_names_and_any_case(seen):
    expected = [[], ["007", "ENSG01.5"], [IDS[3]], ["ABC1", "abc10"]]
    assert seen["queries"][len(HOSTILE) :] == expected


def test_a_chosen_gene_is_drawn_in_its_cluster(seen):
    assert seen["titles"] == [f"abc10 · {HOSTILE[1]} · cluster 3", "abc10 · b · not clustered"]
    low, middle, high = seen["heights"]  # at -0.8, 0 and 0.8; the gap has no dot
    assert low - middle == pytest.approx(middle - high, rel=1e-3)
    assert low > high
    assert seen["band"] > 0
