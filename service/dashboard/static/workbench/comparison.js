// What can fairly be said of two results together.

import { h } from "../dom.js";
import { number, plural } from "../format.js";

const DISTANCE = {
  metric: "metrics",
  p: "powers",
  scale: "scales",
  features: "features",
  attributes: "attributes",
  feature_weights: "feature weights",
};

const equal = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const noiseOf = ({ labels }) => labels.filter((label) => label === -1).length;

export const samePoints = ({ seq: a }, { seq: b }) =>
  a.length === b.length && a.every((seq, i) => seq === b[i]);

/**
 * For two results on the same points: whether their `internal` and `external` indices measure the
 * same thing, and the elements that say how far they agree.
 */
export function compared(a, b) {
  const weighed = a.used.weights === b.used.weights;
  const differing = Object.keys(DISTANCE).filter((name) => !equal(a.used[name], b.used[name]));
  const sameNoise = a.labels.every((label, i) => (label === -1) === (b.labels[i] === -1));
  const leftOut = [a, b]
    .map(
      (result, i) =>
        noiseOf(result) && `${"AB"[i]} leaves out ${plural(noiseOf(result), "noise point")}`,
    )
    .filter(Boolean);
  const obstacles = [
    !sameNoise && leftOut.join(" and "),
    differing.length && `the runs use different ${differing.map((n) => DISTANCE[n]).join(", ")}`,
    !weighed && "only one run uses the weights",
  ].filter(Boolean);
  return {
    internal: !obstacles.length,
    external: weighed && a.used.label === b.used.label,
    element: [
      "Agreement of A and B: ",
      h("b", number(agreement(a.labels, b.labels), 3)),
      h("small", "adjusted Rand; 1 is the same partition, 0 is chance"),
      obstacles.length > 0 &&
        h(
          "span.caveat",
          `The silhouettes and other internal indices cannot be compared: ${obstacles.join("; ")}.`,
        ),
    ],
  };
}

/** The adjusted Rand index of two labellings. Noise counts as one more cluster. */
function agreement(a, b) {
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
