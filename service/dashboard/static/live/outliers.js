// The highest outlier scores of recent points. Picking one marks it in the scatter.

import { arrange, button, card, h } from "../dom.js";
import { count, number } from "../format.js";

export function outlierList(onPick) {
  const list = h("ol.outliers");
  const none = h("p.none", "No point has stood out yet.");
  const hint = h("span.muted");
  let items = new Map();

  function item(outlier, { features }, { threshold, prose }) {
    const { seq, score, caption, values } = outlier;
    const spelt = features.length <= values.length && values.map((v) => number(v, 5)).join(", ");
    const about = (prose ? [caption, spelt] : [spelt, caption]).filter(Boolean).join(" · ");
    const content = [
      h(score >= threshold ? "span.badge.died" : "span.badge", score.toFixed(3)),
      h("span", { title: about }, about || `Point ${count(seq)}`),
      h("small", about && `#${count(seq)}`),
    ];
    return h(
      "li",
      button(content, () => onPick(outlier)),
    );
  }

  return {
    element: card("Top outliers", hint, h("div.scroll", list, none)),
    show(stream, scene, marked) {
      const { outliers, threshold } = scene;
      items = new Map(outliers.map((o) => [o.seq, items.get(o.seq) ?? item(o, stream, scene)]));
      for (const [seq, { firstChild }] of items) firstChild.ariaPressed = seq === marked?.seq;
      arrange(list, [...items.values()]);
      none.hidden = outliers.length > 0;
      hint.textContent = `threshold ${number(threshold)}`;
    },
  };
}
