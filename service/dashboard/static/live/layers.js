// What the live scatter draws over the points: micro-clusters as rings, outliers as crosses.

import { hover, themeColour } from "../charts/plot.js";
import { colourOf } from "../colours.js";
import { length, number } from "../format.js";

export function microLayer({ x, y, cluster, weight, radius, potential }, selected, { settings }) {
  const heaviest = weight.reduce((a, b) => Math.max(a, b), 0);
  const largest = x.length > 300 ? 11 : 20;
  const text = x.map((_, i) =>
    hover(
      `${potential[i] ? "Potential" : "Outlier"} micro-cluster`,
      `weight ${number(weight[i], 3)} · radius ${length(radius[i], settings.metric)}`,
    ),
  );
  const marker = {
    symbol: "circle-open",
    color: cluster.map(colourOf),
    size: weight.map((w) => 4 + largest * Math.sqrt(w / heaviest)),
    opacity: cluster.map((id, i) =>
      selected != null && id !== selected ? 0.1 : potential[i] ? 0.7 : 0.3,
    ),
    line: { width: 1 },
  };
  return [{ mode: "markers", hoverinfo: "text", x, y, text, customdata: cluster, marker }];
}

/** The top outliers that are among the points shown, and the one that the user has picked. */
export function outlierLayer({ outliers, threshold, points }, marked) {
  const drawn = outliers.filter(
    (o) => o === marked || (o.score >= threshold && o.seq >= points.seq[0]),
  );
  return {
    mode: "markers",
    hoverinfo: "text",
    x: drawn.map((o) => o.x),
    y: drawn.map((o) => o.y),
    text: drawn.map((o) =>
      hover(`Outlier · point ${o.seq} · score ${o.score.toFixed(3)}`, o.caption),
    ),
    marker: {
      symbol: drawn.map((o) => (o === marked ? "circle-x-open" : "x-thin-open")),
      size: drawn.map((o) => (o === marked ? 20 : 7)),
      color: themeColour("danger"),
      opacity: 1,
      line: { width: 1.6 },
    },
  };
}
