// A result's validity indices, and how far two results agree.

import { h } from "../dom.js";
import { compact, number, percent, words } from "../format.js";

// Which way is better. Cohesion, separation and purity are absent: more clusters always win them.
const BETTER = {
  silhouette: 1,
  dunn: 1,
  calinski_harabasz: 1,
  davies_bouldin: -1,
  category_utility: 1,
  rand: 1,
  adjusted_rand: 1,
  jaccard: 1,
  accuracy: 1,
  nmi: 1,
};
const NAMES = {
  calinski_harabasz: "Calinski-Harabasz",
  davies_bouldin: "Davies-Bouldin",
  adjusted_rand: "Adjusted Rand",
  nmi: "NMI",
};
const nameOf = (index) => NAMES[index] ?? words(index);

export function indexTiles(
  { validity: { undefined: reasons, ...indices }, tendency, sampled },
  rival,
) {
  const scores = { silhouette: null, ...indices, hopkins: tendency?.hopkins?.statistic };
  const tiles = Object.entries(scores)
    .filter(([, score]) => score != null)
    .map(([index, score]) => {
      const other = rival?.validity?.[index];
      const wins =
        other != null &&
        text(index, score) !== text(index, other) &&
        BETTER[index] * (score - other) > 0;
      const title = sampled[index] && `From a sample of ${sampled[index]} points`;
      const mark = wins && h("span.better", { title: "Better than the other run" }, "better");
      return h(
        "div",
        { title },
        h("dt", nameOf(index)),
        h("dd", sampled[index] ? "≈" : "", text(index, score), mark),
      );
    });
  const missing = [...Map.groupBy(Object.keys(reasons), (index) => reasons[index])].map(
    ([reason, names]) => h("li", `${names.map(nameOf).join(", ")}: ${reason}.`),
  );
  const summary = h("summary", `${Object.keys(reasons).length} undefined`);
  return [
    h("dl.tiles", tiles),
    missing.length > 0 && h("details", summary, h("ul.muted", missing)),
  ];
}

function text(index, score) {
  if (typeof score === "boolean") return score ? "yes" : "no";
  if (index === "noise_share") return percent(score);
  return Math.abs(score) >= 1e5 && Math.abs(score) < 1e15 ? compact(score) : number(score, 3);
}

/** The adjusted Rand index of two labellings. Noise counts as one more cluster. */
export function agreement(a, b) {
  const together = (labels) => {
    const sizes = new Map();
    for (const label of labels) sizes.set(label, (sizes.get(label) ?? 0) + 1);
    return [...sizes.values()].reduce((sum, n) => sum + (n * (n - 1)) / 2, 0);
  };
  const width = b.reduce((most, label) => Math.max(most, label), 0) + 2;
  const [inA, inB, inBoth] = [a, b, a.map((label, i) => label * width + b[i])].map(together);
  if (inA === inBoth && inB === inBoth) return 1;
  const chance = (inA * inB) / ((a.length * (a.length - 1)) / 2);
  return (inBoth - chance) / ((inA + inB) / 2 - chance);
}
