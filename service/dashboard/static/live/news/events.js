// Births, merges, splits and deaths, newest first. Each leads back to its moment.

import { arrange, button, card, h } from "../../dom.js";
import { clusterName, count, moment, number } from "../../format.js";

const RELATED = 4;
const VERBS = { born: "appeared", died: "faded away", merged: "absorbed", split: "split off" };

export function eventFeed(onMoment) {
  const list = h("ol.feed");
  const none = h("p.none", "Clusters that appear, merge, split or die are listed here.");
  const source = h("span.muted");
  let items = new Map();
  return {
    element: card("Events", source, h("div.scroll", list, none)),
    show({ events, clusters, cut, model, models: [[main, title]] }, colour) {
      const living = model === main && !cut ? clusters : [];
      const words = new Map(living.map(({ id, keywords }) => [id, keywords.slice(0, 2).join(" ")]));
      const keyed = events.map((event) => {
        const names = [event.name, ...event.related_names];
        const tags = [event.cluster, ...event.related].map((id, i) => {
          const title = names[i] ?? (words.get(id) ? `${id} ${words.get(id)}` : clusterName(id));
          return [colour(id), title];
        });
        return [JSON.stringify([event.n, tags]), [event, tags]];
      });
      items = new Map(keyed.map(([key, e]) => [key, items.get(key) ?? item(...e, onMoment)]));
      arrange(list, [...items.values()].reverse());
      none.hidden = events.length > 0;
      source.textContent = model === main ? "" : `of ${title}`;
    },
  };
}

function item({ type, weight, seq, time }, tags, onMoment) {
  const [subject, ...related] = tags.map(([colour, title]) =>
    h("b.tag", h("i.swatch", { "--colour": colour }), title),
  );
  const more = related.length > RELATED && ` and ${count(related.length - RELATED)} more`;
  const content = [
    h(`span.badge.${type}`, type),
    h("span", subject, ` ${VERBS[type]} `, related.slice(0, RELATED), more),
    h("time", time == null ? "" : moment(time)),
  ];
  const title = `At point ${count(seq)}, with weight ${number(weight, 3)}. Go back to it.`;
  return h(
    "li",
    button(content, () => onMoment(seq + 1), { title }),
  );
}
