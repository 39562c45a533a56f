// What the live scatter draws besides the points: micro-clusters as rings, outliers as crosses.

import { themeColour } from "../charts/plot.js";
import { length, number } from "../format.js";

export function microMarks({ x, y, cluster, weight, radius, potential }, selected, stream, colour) {
  const heaviest = weight.reduce((a, b) => Math.max(a, b), 0);
  const largest = x.length > 300 ? 11 : 20;
  return cluster.map((id, i) => ({
    x: x[i],
    y: y[i],
    shape: "ring",
    size: 4 + largest * Math.sqrt(weight[i] / heaviest),
    colour: colour(id),
    opacity: selected != null && id !== selected ? 0.1 : potential[i] ? 0.6 : 0.3,
    cluster: id,
    lines: () => [
      `${potential[i] ? "Potential" : "Outlier"} micro-cluster`,
      `weight ${number(weight[i], 3)} · radius ${length(radius[i], stream)}`,
    ],
  }));
}

/** The top outliers that are among the points shown, and the one that the user has picked. */
export function outlierMarks({ outliers, threshold, window }, marked) {
  const cross = ({ x, y, seq, score, caption }) => ({
    x,
    y,
    shape: "cross",
    size: 7,
    colour: themeColour("text"),
    opacity: 1,
    lines: () => [`Outlier · point ${seq} · score ${score.toFixed(3)}`, caption],
  });
  const recent = outliers.filter(
    ({ score, seq }) => score > threshold && seq >= window.from && seq < window.to,
  );
  const ring = (size) => ({ shape: "ring", size });
  const target = marked ? [{}, ring(22), ring(23), ring(25)] : [];
  return [...recent.map(cross), ...target.map((look) => ({ ...cross(marked), ...look }))];
}
