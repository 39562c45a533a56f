// Cluster weights over time. The server keeps no history of them, so the page records what it
// sees. Until it has seen the stream move, it shows how the recent arrivals divide among clusters.

import { chart, plain } from "../charts/plot.js";
import { colourOf } from "../colours.js";
import { card, h, select } from "../dom.js";
import { clusterName, localTime } from "../format.js";

const FRAMES = 300;
const BANDS = 20;
const BINS = 40;
const OTHERS = -1;

export function weightChart(signal) {
  const plot = chart("Cluster weights over time", signal);
  const modes = [
    ["weights", "Weights, as watched"],
    ["arrivals", "Share of arrivals"],
  ];
  let [frames, shown, chosen] = [[], [], false];
  const mode = select(modes, { ariaLabel: "Measure" });
  mode.onchange = () => {
    chosen = true;
    show(...shown);
  };

  function show(scene, selected) {
    if (scene.model !== shown[0]?.model) frames = [];
    shown = [scene, selected];
    if (scene.seen !== frames.at(-1)?.seen) {
      const weights = new Map(scene.clusters.map(({ id, weight }) => [id, weight]));
      frames = [...frames.slice(1 - FRAMES), { seen: scene.seen, clock: scene.clock, weights }];
    }
    mode.options[0].disabled = frames.length < 3;
    if (!chosen || frames.length < 3) mode.value = frames.length < 3 ? "arrivals" : "weights";
    const { x, series, layout } =
      mode.value === "weights" ? watched(frames) : arrivals(scene.points);
    return plot.draw(() => ({ data: bands(x, series, scene.clusters, selected), layout }));
  }

  return { element: card("Weights over time", h("div.tools", mode), plot.element), show };
}

function watched(frames) {
  const seconds = frames.at(-1).clock - frames[0].clock;
  const timed = seconds > 0;
  const tickformat = seconds > 1 && seconds < 86_400 ? "%H:%M:%S" : "";
  return {
    x: frames.map(({ seen, clock }) => (timed ? localTime(clock) : seen)),
    series: frames.map(({ weights }) => weights),
    layout: {
      xaxis: { type: timed ? "date" : "linear", tickformat, nticks: 5, showgrid: false },
      yaxis: { tickformat: "~s", hoverformat: ",.1f" },
    },
  };
}

function arrivals({ seq, cluster }) {
  const size = Math.ceil(seq.length / Math.min(BINS, Math.max(2, seq.length / 50)));
  const [x, series] = [[], []];
  for (let start = 0; start < seq.length; start += size) {
    const [ids, shares] = [cluster.slice(start, start + size), new Map()];
    for (const id of ids) shares.set(id, (shares.get(id) ?? 0) + 1 / ids.length);
    x.push(seq[start + (ids.length >> 1)]);
    series.push(shares);
  }
  const xaxis = { type: "linear", title: "arrival order (seq)", nticks: 5, showgrid: false };
  return { x, series, layout: { xaxis, yaxis: { tickformat: ".0%", range: [0, 1] } } };
}

/** A stacked band for each of the clusters that were ever heaviest, and one for all the rest. */
function bands(x, series, clusters, selected) {
  const peaks = new Map();
  for (const values of series) {
    for (const [id, value] of values)
      if (id >= 0) peaks.set(id, Math.max(peaks.get(id) ?? 0, value));
  }
  const heaviest = [...peaks.keys()].sort((a, b) => peaks.get(b) - peaks.get(a));
  const own = new Set(heaviest.filter((id, rank) => rank < BANDS || id === selected));
  const rest = series.map((values) =>
    [...values].reduce((sum, [id, v]) => sum + (own.has(id) ? 0 : v), 0),
  );
  const names = new Map(clusters.map(({ id, name }) => [id, name]));
  if (peaks.size > own.size) names.set(OTHERS, "All others");
  const band = (id, y) => {
    const faint = id < 0 || (selected != null && id !== selected);
    return {
      x,
      y,
      name: plain(clusterName(id, names.get(id))),
      mode: "lines",
      stackgroup: "all",
      line: { width: faint ? 0 : 1, color: colourOf(id) },
      fillcolor: colourOf(id) + (faint ? "38" : "b8"),
      hoverinfo: "name+y",
      hoverlabel: { namelength: -1 },
    };
  };
  const ids = [...own].sort((a, b) => a - b);
  return [
    ...ids.map((id) =>
      band(
        id,
        series.map((values) => values.get(id) ?? 0),
      ),
    ),
    band(OTHERS, rest),
  ];
}
