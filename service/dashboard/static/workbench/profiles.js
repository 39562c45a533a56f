// Figures with a row or a bar for each point: similarity, silhouettes, reachability and steps.

import { themeColour } from "../charts/plot.js";
import { colourOf } from "../colours.js";
import { clusterName, number } from "../format.js";

const BARS = 500;
const UNMARKED = { showticklabels: false, showgrid: false };

export function similarity({ similarity: { values, labels } }) {
  const n = labels.length;
  const band = n / 35;
  const shapes = [];
  labels.forEach((id, start) => {
    if (id === labels[start - 1]) return;
    const [a, b] = [start - 0.5, labels.lastIndexOf(id) + 0.5];
    const [outer, inner] = [-0.5 - 1.3 * band, -0.5 - 0.3 * band];
    const look = { type: "rect", fillcolor: colourOf(id), line: { width: 0 } };
    shapes.push(
      { ...look, x0: a, x1: b, y0: outer, y1: inner },
      { ...look, x0: outer, x1: inner, y0: a, y1: b },
    );
  });
  const range = [-0.5 - 1.3 * band, n - 0.5];
  const [low, middle, high] = ["surface", "accent", "text"].map(themeColour);
  const heatmap = {
    type: "heatmap",
    z: values,
    colorscale: [
      [0, low],
      [0.35, themeColour("accent-soft")],
      [0.8, middle],
      [1, high],
    ],
    colorbar: { thickness: 8, outlinewidth: 0, len: 0.9 },
    hovertemplate: "similarity %{z:.3f}<extra></extra>",
  };
  const axis = { ...UNMARKED, constrain: "domain" };
  const yaxis = { ...axis, range: range.toReversed(), scaleanchor: "x" };
  return {
    data: [heatmap],
    layout: { shapes, xaxis: { ...axis, range }, yaxis, margin: { l: 8, r: 8, t: 4, b: 8 } },
  };
}

export function silhouettes({ silhouettes: { rows, values }, labels, validity }) {
  const bars = rows
    .map((row, i) => [labels[row], values[i]])
    .sort((a, b) => a[0] - b[0] || b[1] - a[1]);
  return profile(bars, (group) => group[group.length >> 1], "silhouette", validity.silhouette);
}

export function reachability({ ordering, reachability, labels, used }) {
  const bars = ordering.map((row) => [labels[row], reachability[row]]);
  return profile(bars, tallest, "reachability", used.params.eps);
}

export function steps({ ordering, steps, labels, used }) {
  const bars = ordering.map((row, i) => [labels[row], steps[i]]);
  return profile(bars, tallest, "step", used.params.threshold);
}

const tallest = (group) =>
  group.reduce((a, b) => ((b[1] ?? Infinity) > (a[1] ?? Infinity) ? b : a));

/** Bars of `[cluster, height]`; `pick` chooses one to stand for its neighbours. Null is endless. */
function profile(all, pick, title, level) {
  const size = Math.ceil(all.length / BARS);
  const bars = Array.from({ length: Math.ceil(all.length / size) }, (_, i) =>
    pick(all.slice(i * size, (i + 1) * size)),
  );
  const top = Math.max(...bars.map(([, height]) => height ?? 0));
  const color = bars.map(([id]) => colourOf(id));
  const trace = {
    type: "bar",
    y: bars.map(([, height]) => height ?? top),
    hovertext: bars.map(
      ([id, height]) => `${clusterName(id)} · ${height == null ? "unreached" : number(height, 3)}`,
    ),
    hoverinfo: "text",
    marker: { color, line: { color, width: 0.6 } },
  };
  const line = { color: themeColour("text"), width: 1, dash: "dot" };
  const shapes =
    level == null
      ? []
      : [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: level, y1: level, line }];
  const margin = { l: 48, r: 12, t: 8, b: 12 };
  return {
    data: [trace],
    layout: { bargap: 0, hovermode: "x", xaxis: UNMARKED, yaxis: { title }, shapes, margin },
  };
}
