// A result's validity indices, each marked if it beats the other side's.

import { h } from "../dom.js";
import { compact, number, percent, words } from "../format.js";

// Which way is better. Cohesion, separation and purity are absent: more clusters always win them.
const INTERNAL = {
  silhouette: 1,
  dunn: 1,
  calinski_harabasz: 1,
  davies_bouldin: -1,
  category_utility: 1,
};
const EXTERNAL = { rand: 1, adjusted_rand: 1, jaccard: 1, accuracy: 1, nmi: 1 };
// The lead that counts when an index comes from samples. Dunn's rests on single pairs, so none does.
const SAMPLED_LEAD = { silhouette: 0.02 };
const NAMES = {
  calinski_harabasz: "Calinski-Harabasz",
  davies_bouldin: "Davies-Bouldin",
  adjusted_rand: "Adjusted Rand",
  nmi: "NMI",
};
const nameOf = (index) => NAMES[index] ?? words(index);

/** `fair` says which kinds of index can be compared with those of the `rival`, if any. */
export function indexTiles(
  { validity: { undefined: reasons, ...indices }, tendency, sampled },
  rival,
  fair,
) {
  const better = { ...(fair?.internal && INTERNAL), ...(fair?.external && EXTERNAL) };
  const scores = { silhouette: null, ...indices, hopkins: tendency?.hopkins?.statistic };
  const tiles = Object.entries(scores)
    .filter(([, score]) => score != null)
    .map(([index, score]) => {
      const other = rival?.validity?.[index];
      const lead = sampled[index] || rival?.sampled[index] ? (SAMPLED_LEAD[index] ?? Infinity) : 0;
      const wins =
        other != null &&
        text(index, score) !== text(index, other) &&
        better[index] * (score - other) > lead;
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
