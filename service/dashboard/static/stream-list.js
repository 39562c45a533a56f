// The list of streams with their rates, in which a fleet is one entry.

import { get, Problem } from "./api.js";
import { arrange, button, h } from "./dom.js";
import { compact, count, plural } from "./format.js";
import { poll } from "./polling.js";
import { rateMeter } from "./rates.js";

const LISTED = 200;
const FILTER_FROM = 12;

let streams = [];

/** The fleet that a stream is a member of, if the list has one. */
export const fleetOf = (name) => streams.find((s) => s.by && name.startsWith(`${s.name}:`))?.name;

export function streamList(root, onListed) {
  const filter = h("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter streams" });
  const list = h("ul");
  const note = h("p.muted");
  let [items, selected] = [new Map(), ""];
  filter.oninput = () => draw();
  filter.hidden = true;
  // On a phone the list is folded away behind this.
  const toggle = button("Streams", () => unfold(toggle.ariaExpanded !== "true"));
  const unfold = (open) => (toggle.ariaExpanded = open);
  unfold(false);
  list.addEventListener("click", () => unfold(false));
  root.append(h("h2", "Streams"), toggle, filter, h("div.scroll", list, note));

  const current = () => fleetOf(selected) ?? selected;

  /** `fresh` counts have just come from the server. */
  function draw(fresh = false) {
    const wanted = filter.value.trim().toLowerCase();
    const found = streams.filter(({ name }) => name.toLowerCase().includes(wanted));
    const [listed, chosen] = [found.slice(0, LISTED), current()];
    items = new Map(listed.map(({ name }) => [name, items.get(name) ?? item(name)]));
    for (const stream of listed)
      items.get(stream.name).update(stream, stream.name === chosen, fresh);
    arrange(
      list,
      [...items.values()].map(({ element }) => element),
    );
    toggle.textContent = plural(streams.length, "stream");
    filter.hidden = streams.length < FILTER_FROM && !wanted;
    const more = found.length - listed.length;
    note.textContent = more ? `and ${count(more)} more` : found.length ? "" : "None found";
    if (!streams.length) note.textContent = "None yet";
  }

  poll(async (signal) => {
    try {
      ({ streams } = await get("v1/streams?members=false", signal));
      draw(true);
      await onListed(streams, signal);
    } catch (error) {
      if (!error.status) throw error;
      throw new Problem(0, { detail: error.message }); // with no list, nothing else works either
    }
  });

  return {
    select(name) {
      selected = name;
      unfold(false);
      draw();
      items.get(current())?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
}

function item(name) {
  const [size, rate, alarm] = [h("span"), rateMeter(), h("span.alarm")];
  const link = h("a", { href: `#/${name}` }, h("b", name), size, rate.element, alarm);
  return {
    element: h("li", link),
    update({ seen, by, members, open_incidents: open }, selected, fresh) {
      size.textContent = by
        ? plural(members, "member")
        : `${compact(seen)} point${seen === 1 ? "" : "s"}`;
      alarm.textContent = open ? plural(open, "open incident") : "";
      alarm.hidden = !open;
      if (fresh) rate.update(seen);
      link.ariaCurrent = selected ? "page" : null;
    },
  };
}
