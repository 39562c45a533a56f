// Births, merges, splits and deaths, newest first. Each leads back to its moment.

import { arrange, button, card, h, refill } from "../../dom.js";
import { count, moment, number } from "../../format.js";

const RELATED = 4;
const VERBS = { born: "appeared", died: "faded away", merged: "absorbed", split: "split off" };

export function eventFeed(onMoment) {
  const list = h("ol.feed");
  const none = h("p.none", "Clusters that appear, merge, split or die are listed here.");
  const source = h("span.muted");
  let items = new Map();

  function item({ seq, weight }) {
    const title = `At point ${count(seq)}, with weight ${number(weight, 3)}. Go back to it.`;
    return h(
      "li",
      button(null, () => onMoment(seq + 1), { title }),
    );
  }

  return {
    element: card("Events", source, h("div.scroll", list, none)),
    /** `titleOf(id)` is what the page calls a cluster that has no name. */
    show({ events, model, models: [[main, title]] }, { colour, titleOf }) {
      items = new Map(events.map((event) => [event.n, items.get(event.n) ?? item(event)]));
      for (const event of events) {
        const names = [event.name, ...event.related_names];
        const ids = [event.cluster, ...event.related];
        const tags = ids.map((id, i) => [colour(id), names[i] ?? titleOf(id)]);
        refill(items.get(event.n).firstChild, tags, () => sentence(event, tags));
      }
      arrange(list, [...items.values()].reverse());
      none.hidden = events.length > 0;
      source.textContent = model === main ? "" : `of ${title}`;
    },
  };
}

function sentence({ type, time }, tags) {
  const [subject, ...related] = tags.map(([colour, title]) =>
    h("b.tag", h("i.swatch", { "--colour": colour }), title),
  );
  const more = related.length > RELATED && ` and ${count(related.length - RELATED)} more`;
  return [
    h(`span.badge.${type}`, type),
    h("span", subject, ` ${VERBS[type]} `, related.slice(0, RELATED), more),
    h("time", time == null ? "" : moment(time)),
  ];
}
