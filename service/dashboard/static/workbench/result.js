// A job's result, as a column of cards: those that every result has, then the algorithm's own.

import { chart } from "../charts/plot.js";
import { scatter } from "../charts/scatter.js";
import { middle } from "../charts/tags.js";
import { swatch } from "../colours.js";
import { button, card, fill, h, notice, table } from "../dom.js";
import { saveCsv } from "../export.js";
import { count, metres, number, percent, place, plural, rowsApart, value } from "../format.js";
import { curvesCard } from "./curves.js";
import { dendrogram, treeOfLinkage } from "./dendrogram.js";
import { indexTiles } from "./indices.js";
import { labelsCsv } from "./labels.js";
import { reachability, silhouettes, similarity, steps } from "./profiles.js";
import { treeView } from "./tree.js";

const LISTED_CLUSTERS = 200;
const SOME_GONE = "Retention has dropped the oldest of these points, so they are not drawn.";

export function resultView(letter, job, bench, signal) {
  const { result } = job;
  const { name, features, roles } = bench.stream();
  const tiles = h("div");
  const save = button("Download labels", () =>
    saveCsv(labelsCsv(result, roles.id), `${name}-${result.algorithm}`),
  );
  const points = features.length ? pointsView(job, bench, signal) : null;
  const title = `${result.algorithm}: ${plural(result.clusters.length, "cluster")}`;
  const head = card(
    title,
    h("div.tools", save),
    points?.element,
    h("p.note.two-lines", describe(job)),
  );
  head.firstChild.prepend(h("b.letter", letter));

  function figure(heading, hint, make) {
    const plot = chart(heading, signal);
    plot.draw(make);
    return card(heading, h("span.muted", hint), plot.element);
  }

  const { linkage, tree, curves } = result;
  const hierarchy = linkage
    ? treeOfLinkage(result)
    : tree?.children.length && !result.rules && "height" in tree && tree;
  const cards = [
    card("Validity", null, tiles),
    figure(
      "Similarity",
      `${plural(result.similarity.rows.length, "point")}, ordered by cluster`,
      () => similarity(result),
    ),
    result.silhouettes &&
      figure("Silhouettes", "near 1 is well placed; the line is the mean", () =>
        silhouettes(result),
      ),
    curves && curvesCard(result, signal),
    hierarchy &&
      figure("Dendrogram", linkage ? "the last merges" : "the splits", () => dendrogram(hierarchy)),
    result.reachability &&
      figure("Reachability", "clusters are the valleys", () => reachability(result)),
    result.steps && figure("Steps", "a step above the line opens a cluster", () => steps(result)),
    tree &&
      !hierarchy &&
      card(result.algorithm === "cobweb" ? "Concept tree" : "Splits", null, treeView(result)),
    result.clusters.length > 0 && clustersCard(result),
  ];
  return {
    element: [head, cards.filter(Boolean)],
    redraw: () => points?.redraw(),
    rank: (rival, fair) => fill(tiles, indexTiles(result, rival, fair)),
  };
}

function pointsView({ result, window }, bench, signal) {
  const problem = h("div");
  const plot = scatter(signal, (id) =>
    plot.show((shown = { ...shown, selected: id === shown.selected ? null : id })),
  );
  const { from, to } = result.window;
  const isRange = !window.name && window.since === undefined && window.until === undefined;
  let [shown, turn] = [null, 0];

  /** The job's points or, if retention or a deleted pin has taken some, those that are left. */
  async function sample() {
    for (const covered of [...(isRange ? [] : [window]), { from, to }, { to }]) {
      try {
        const note = covered.to && covered.from === undefined && h("p.note", SOME_GONE);
        return { ...(await bench.sample(covered)), note };
      } catch (error) {
        if (!["no_longer_kept", "window_not_found"].includes(error.code)) throw error;
      }
    }
    throw new Error("Retention has dropped these points, so they cannot be drawn.");
  }

  async function draw(mine) {
    const { points, frame, note } = await sample();
    if (mine !== turn) return;
    const labels = new Map(points.seq.map((seq) => [seq, null]));
    result.seq.forEach((seq, row) => labels.has(seq) && labels.set(seq, result.labels[row]));
    points.cluster = [...labels.values()];
    for (const [name, column] of Object.entries(points)) {
      points[name] = column?.filter((_, i) => points.cluster[i] !== null); // not in the job
    }
    fill(problem, note);
    await plot.show((shown = { frame, points, clusters: middles(points) }));
  }

  const redraw = () => draw(++turn).catch((error) => fill(problem, notice(error.message)));
  redraw();
  return { element: [problem, plot.element], redraw };
}

/** The middle of each cluster's drawn points, largest first. */
function middles({ x, y, cluster }) {
  const groups = Map.groupBy(cluster.keys(), (i) => cluster[i]);
  groups.delete(-1);
  return [...groups]
    .sort((a, b) => b[1].length - a[1].length)
    .map(([id, rows]) => ({ id, ...middle(rows.map((i) => ({ x: x[i], y: y[i] }))) }));
}

function describe({ created, finished, result }) {
  const { labels, window, used, estimated, left_out, reduced, groups, outliers } = result;
  const chosen = Object.entries(estimated).map(
    ([name, v]) => `${name} ${typeof v === "number" ? number(v) : v}`,
  );
  return [
    `${plural(labels.length, "point")} from seq ${count(window.from)}`,
    `${number(finished - created, 2)} s`,
    used.scale === "none" ? used.metric : `${used.metric}, ${used.scale} scale`,
    chosen.length && `chose ${chosen.join(", ")}`,
    reduced && `reduced to ${count(reduced.representatives)}`,
    groups && plural(groups.length, "overlapping group"),
    outliers?.length && plural(outliers.length, "outlier"),
    Object.keys(left_out).length && `left out ${Object.keys(left_out).join(", ")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function clustersCard({ clusters, labels, rules, used }) {
  const largest = clusters.toSorted((a, b) => b.size - a.size).slice(0, LISTED_CLUSTERS);
  const spelt = used.features.length <= 4;
  const onGlobe = used.metric === "haversine";
  const write = spelt && rowsApart(largest.map(({ center }) => center).filter(Boolean));
  const about = ({ rule, name, center, mode }) => {
    if (onGlobe && center && rule == null && name == null) return place(center);
    const numbers = spelt && center ? write(center).map((text, i) => [used.features[i], text]) : [];
    const parts = [...numbers, ...Object.entries(mode ?? {})].map(
      ([key, v]) => `${key}: ${value(v)}`,
    );
    return rule ?? [name, ...parts].filter((part) => part != null).join(" · ");
  };
  const headings = ["Cluster", ...["Size", "Silhouette", "Diameter"].map((n) => h("th.number", n))];
  const rows = largest.map((cluster) => [
    h("b.tag", swatch(cluster.id), String(cluster.id)),
    h("td.number", count(cluster.size), h("small", ` ${percent(cluster.size / labels.length)}`)),
    h("td.number", cluster.silhouette?.toFixed(2) ?? "–"),
    h(
      "td.number",
      onGlobe && cluster.diameter != null ? metres(cluster.diameter) : number(cluster.diameter, 3),
    ),
    h("td.prose", about(cluster)),
  ]);
  const hint =
    largest.length < clusters.length && h("span.muted", `the ${LISTED_CLUSTERS} largest`);
  const last = rules ? "Rule" : largest.some(about) ? "Centre" : "";
  return card(rules ? "Rules" : "Clusters", hint, table([...headings, last], rows));
}
