// A tree of concepts or of splits, as an outline whose branches open on demand.

import { colourOf, swatch } from "../colours.js";
import { h } from "../dom.js";
import { count, number, percent, value } from "../format.js";

const TRAITS = 4;

export function treeView({ tree, used }) {
  function branch(node, parent) {
    const line = [
      h(
        "span.size",
        count(node.size),
        h("i.bar", { "--share": node.size / tree.size, "--colour": colourOf(node.cluster ?? -1) }),
      ),
      node.cluster !== undefined &&
        parent?.cluster === undefined &&
        h("b.tag", swatch(node.cluster), String(node.cluster)),
      h("span", parent ? (node.rule ?? traits(node, parent, used.features)) : "All points"),
    ];
    if (!node.children.length) return h("div.leaf", line);
    const details = h("details", h("summary", line));
    const grow = () => details.append(...node.children.map((child) => branch(child, node)));
    details.open = node.cluster === undefined || !parent;
    if (details.open) grow();
    else details.addEventListener("toggle", grow, { once: true });
    return details;
  }
  return h("div.scroll.tree", branch(tree, null));
}

/** What most sets a concept apart from its parent. */
function traits({ mean = [], std, values = {} }, parent, features) {
  const numeric = mean.map((m, i) => ({
    text: `${features[i]}: ${number(m)} ± ${number(std[i], 2)}`,
    lift: Math.abs(m - parent.mean[i]) / (parent.std[i] || 1),
  }));
  const nominal = Object.entries(values).map(([name, [commonest]]) => ({
    text: `${name}: ${value(commonest.value)} (${percent(commonest.share)})`,
    lift:
      2 *
      (commonest.share -
        (parent.values[name].find((v) => v.value === commonest.value)?.share ?? 0)),
  }));
  const all = [...numeric, ...nominal];
  const telling = all.length > TRAITS ? all.sort((a, b) => b.lift - a.lift).slice(0, TRAITS) : all;
  return telling.map(({ text }) => text).join(" · ");
}
