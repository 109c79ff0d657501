"use strict";
// Users' text reaches the page only as text nodes, never as markup.
const MOST_HITS = 50;
const data = JSON.parse(document.getElementById("genes").textContent);
const packed = Int8Array.from(atob(data.profiles), (character) => character.charCodeAt(0));
const ids = data.values[0].map(String);
const names = data.values
  .slice(0, data.nameCount)
  .map((field) => field.map((name) => String(name).toLowerCase()));
const [query, found, hits, profile] = ["query", "found", "hits", "profile"].map((id) =>
  document.getElementById(id),
);

function html(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function genesWhere(test) {
  return [...ids.keys()].filter((gene) => names.some((field) => test(field[gene])));
}

// Whole names come first, then beginnings, then parts. Failing those, the text is a list.
function find(text) {
  const lower = text.toLowerCase();
  const genes = new Set([
    ...[...ids.keys()].filter((gene) => ids[gene] === text),
    ...genesWhere((name) => name === lower),
    ...genesWhere((name) => name.startsWith(lower)),
    ...genesWhere((name) => name.includes(lower)),
  ]);
  if (genes.size) return [...genes];
  const listed = new Set(lower.split(/[\s,;]+/).filter(Boolean));
  return genesWhere((name) => listed.has(name) || listed.has(name.replace(/\.\d+$/, "")));
}

function logFold(gene, column) {
  const steps = packed[gene * data.pointCount + column];
  return steps === data.gap ? NaN : steps / data.stepsPerDoubling;
}

// The gene's values in one condition, and the 10th, 50th and 90th percentiles of its cluster.
function curves(gene, panel) {
  const cluster = panel.clusters[gene];
  const members = [...ids.keys()].filter((other) => cluster >= 0 && panel.clusters[other] === cluster);
  const sorted = panel.columns.map((column) =>
    Float32Array.from(members, (other) => logFold(other, column)).filter(Number.isFinite).sort(),
  );
  const [low, median, high] = [0.1, 0.5, 0.9].map((share) =>
    sorted.map((values) => values[Math.round(share * (values.length - 1))]),
  );
  return { own: panel.columns.map((column) => logFold(gene, column)), low, median, high };
}

function ticks(low, high) {
  const rough = (high - low) / 6 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 4, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(10)));
}

function drawPanel(gene, panel, { own, low, median, high }, bottom, top) {
  const [start, end] = [panel.times[0], panel.times.at(-1)];
  const x = (time) => 62 + (370 * (time - start)) / (end - start || 1);
  const y = (value) => 205 - (175 * (value - bottom)) / (top - bottom);
  const points = (values) =>
    values.flatMap((value, i) => (Number.isFinite(value) ? [[x(panel.times[i]), y(value)]] : []));
  const path = (kind, corners) =>
    svg("path", { class: kind, d: corners.length ? "M" + corners.join("L") : "" });
  const cluster = panel.clusters[gene];
  const title = [ids[gene], panel.name, cluster < 0 ? "not clustered" : `cluster ${cluster}`];
  return svg(
    "svg",
    { width: 450, height: 250, viewBox: "0 0 450 250", role: "img" },
    svg("text", { class: "left", x: 62, y: 16 }, title.filter(Boolean).join(" · ")),
    ...ticks(bottom, top).flatMap((value) => [
      path("grid", [[x(start), y(value)], [x(end), y(value)]]),
      svg("text", { class: "right", x: 54, y: y(value) + 4 }, value),
    ]),
    ...ticks(start, end).map((time) => svg("text", { x: x(time), y: 224 }, time)),
    svg("text", { x: 247, y: 243 }, data.unit ? `Time (${data.unit})` : "Time"),
    svg("text", { transform: "translate(13 118) rotate(-90)" }, "log₂ (value / mean)"),
    path("band", [...points(low), ...points(high).reverse()]),
    path("median", points(median)),
    path("gene", points(own)),
    ...points(own).map(([cx, cy]) => svg("circle", { cx, cy, r: 2.8 })),
  );
}

function choose(gene, row) {
  hits.querySelector(".chosen")?.classList.remove("chosen");
  row.classList.add("chosen");
  const all = data.panels.map((panel) => curves(gene, panel));
  const values = all.flatMap(Object.values).flat().filter(Number.isFinite);
  const [bottom, top] = [Math.min(-0.3, ...values), Math.max(0.3, ...values)];
  profile.replaceChildren(
    ...data.panels.map((panel, i) => drawPanel(gene, panel, all[i], bottom, top)),
    html("figcaption", "Orange: the gene. Blue: its cluster's median and middle 80%."),
  );
}

function listRow(gene) {
  const row = html("tr", ...data.values.map((field) => html("td", field[gene])));
  row.tabIndex = 0;
  row.onclick = row.onfocus = () => choose(gene, row);
  return row;
}

function search() {
  const text = query.value.trim();
  const genes = text ? find(text) : [];
  const count = `${genes.length.toLocaleString("en")} of ${ids.length.toLocaleString("en")} genes`;
  const cut = genes.length > MOST_HITS ? `; the first ${MOST_HITS} are listed` : "";
  found.textContent = text ? `${count} found${cut}.` : "";
  hits.replaceChildren();
  profile.replaceChildren();
  if (!genes.length) return;
  const rows = genes.slice(0, MOST_HITS).map(listRow);
  const header = html("tr", ...data.fields.map((name) => html("th", name)));
  hits.append(html("thead", header), html("tbody", ...rows));
  choose(genes[0], rows[0]);
}

// report.html#gene=YBR040W opens on that gene.
function followLink() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("gene");
  if (linked !== null) query.value = linked;
  search();
}

query.addEventListener("input", search);
addEventListener("hashchange", followLink);
followLink();
