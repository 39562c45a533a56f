// A cluster in words: what sets it apart, and where its centre is.

import { apart, place, rowsApart, value } from "../../format.js";

/** Its ranges and categories, the most telling first, each with `text`, `share` and `others`. */
export function traitsOf({ features = [], categories = [] } = {}) {
  const ranges = features.map(({ feature, level, low, high, ...shares }) => {
    const span = low === high ? value(low) : apart([low, high]).join(" to ");
    const text = `${feature} ${level === "middle" ? "is" : `is ${level}:`} ${span}`;
    return { text, feature, ...shares };
  });
  const kinds = categories.map(({ field, value: kind, ...shares }) => ({
    text: `${field}: ${value(kind)}`,
    ...shares,
  }));
  return [...kinds, ...ranges].sort((a, b) => b.share - b.others - (a.share - a.others));
}

/** A few words to call it by until it has a name: its own words, or the kind that it mostly is. */
export function keywordsOf({ words = [], categories = [] } = {}) {
  if (words.length) return words.map(({ word }) => word);
  const [kind] = categories;
  return typeof kind?.value === "string" && kind.share - kind.others > 0.5 ? [kind.value] : [];
}

/** Writes a centre as a list of parts, with the digits that tell these clusters apart. */
export function centreWriter(clusters, { features, metric, scaling }) {
  if (!clusters[0]?.center) return () => [];
  if (metric === "haversine") return ({ center }) => [place(center)];
  const write = rowsApart(clusters.map(({ center }) => center));
  return ({ center, radius }) => {
    const steps = features.map((_, i) => radius / (scaling.factors?.[i] || 1) / 10);
    return write(center, steps).map((text, i) => `${features[i]}: ${text}`);
  };
}
