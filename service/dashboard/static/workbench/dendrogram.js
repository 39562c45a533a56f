// The top of a hierarchy, with each branch that lies within one cluster in that cluster's colour.

import { themeColour } from "../charts/plot.js";
import { colourOf } from "../colours.js";
import { clusterName, compact, number, plural } from "../format.js";

const MERGES = 80;

/** The last merges of scipy's linkage matrix, in the shape of a divisive method's tree. */
export function treeOfLinkage({ linkage, labels, leaves }) {
  const n = linkage.length + 1;
  const [clusters, sizes] = [new Array(n), new Array(n).fill(0)];
  labels.forEach((label, row) => {
    const leaf = leaves?.[row] ?? row; // after `reduce`, a leaf stands for many rows
    clusters[leaf] = label;
    sizes[leaf] += 1;
  });
  for (const [a, b] of linkage) {
    const [left, right] = [clusters[a], clusters[b]];
    clusters.push(left === -1 ? right : right === -1 || left === right ? left : undefined);
    sizes.push(sizes[a] + sizes[b]);
  }
  const node = (i) => ({
    size: sizes[i],
    cluster: clusters[i],
    height: linkage[i - n]?.[2] ?? 0,
    children: i >= Math.max(n, sizes.length - MERGES) ? linkage[i - n].slice(0, 2).map(node) : [],
  });
  return node(sizes.length - 1);
}

export function dendrogram(root) {
  const lines = new Map();
  const [leaves, joints] = [[], []];
  const colour = ({ cluster }) =>
    cluster === undefined ? themeColour("muted") : colourOf(cluster);

  function stroke(color, x, y) {
    if (!lines.has(color))
      lines.set(color, {
        x: [],
        y: [],
        mode: "lines",
        hoverinfo: "skip",
        line: { color, width: 1.5 },
      });
    lines.get(color).x.push(...x, null);
    lines.get(color).y.push(...y, null);
  }

  /** Draws all that lies beneath a node, and gives the node's own place. */
  function place(node) {
    if (!node.children.length) {
      leaves.push({ node, x: leaves.length, y: 0 });
      return leaves.at(-1);
    }
    const below = node.children.map(place);
    const [left, right] = [below[0].x, below.at(-1).x];
    for (const { node: child, x, y } of below) stroke(colour(child), [x, x], [y, node.height]);
    stroke(colour(node), [left, right], [node.height, node.height]);
    joints.push({ node, x: (left + right) / 2, y: node.height });
    return joints.at(-1);
  }

  place(root);
  const marks = [...leaves, ...joints];
  const describe = ({ size, cluster, height, children }) =>
    [
      cluster !== undefined && clusterName(cluster),
      plural(size, "point"),
      children.length && `height ${number(height)}`,
    ]
      .filter(Boolean)
      .join(" · ");
  const dots = {
    x: marks.map(({ x }) => x),
    y: marks.map(({ y }) => y),
    text: marks.map(({ node }) => describe(node)),
    mode: "markers",
    hoverinfo: "text",
    marker: {
      size: 3,
      color: marks.map(({ node }) => colour(node)),
      opacity: 1,
      line: { width: 0 },
    },
  };
  const sizes = {
    tickvals: leaves.map(({ x }) => x),
    ticktext: leaves.map(({ node }) => compact(node.size)),
  };
  const xaxis = {
    showgrid: false,
    ...(leaves.length <= 20 ? { ...sizes, title: "points" } : { showticklabels: false }),
  };
  return {
    data: [...lines.values(), dots],
    layout: { xaxis, yaxis: { title: "height" }, margin: { l: 48, r: 12, t: 8, b: 12 } },
  };
}
