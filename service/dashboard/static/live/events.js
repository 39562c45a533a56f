// Births, merges, splits and deaths, newest first.

import { swatch } from "../colours.js";
import { arrange, card, h } from "../dom.js";
import { count, moment, number } from "../format.js";

const RELATED = 4;
const VERBS = { born: "appeared", died: "faded away", merged: "absorbed", split: "split off" };

export function eventFeed() {
  const list = h("ol.feed");
  const none = h("p.none", "Clusters that appear, merge, split or die are listed here.");
  const source = h("span.muted");
  let items = new Map();
  return {
    element: card("Events", source, h("div.scroll", { tabIndex: 0 }, list, none)),
    show({ events, clusters, model, models: [[main, title]] }) {
      const own = model === main;
      const names = new Map(own ? clusters.map(({ id, name }) => [id, name]) : []);
      const keyed = events.map((e) => [JSON.stringify([e, names.get(e.cluster)]), e]);
      items = new Map(keyed.map(([key, event]) => [key, items.get(key) ?? item(event, names)]));
      arrange(list, [...items.values()].reverse());
      none.hidden = events.length > 0;
      source.textContent = own ? "" : `of ${title}`;
    },
  };
}

function item({ type, cluster, related, weight, seq, time }, names) {
  const tag = (id) => h("b.tag", swatch(id), names.get(id) ?? String(id));
  const more = related.length > RELATED && ` and ${count(related.length - RELATED)} more`;
  return h(
    "li",
    { title: `At point ${count(seq)}, with weight ${number(weight, 3)}` },
    h(`span.badge.${type}`, type),
    h("span", tag(cluster), ` ${VERBS[type]} `, related.slice(0, RELATED).map(tag), more),
    h("time", time == null ? "" : moment(time)),
  );
}
