// The list of streams with their rates. Its requests also tell whether the server is there.

import { get, Problem } from "./api.js";
import { arrange, button, h } from "./dom.js";
import { compact, count, plural } from "./format.js";
import { poll } from "./polling.js";

const LISTED = 200;
const FILTER_FROM = 12;
const RATE_SECONDS = 5;

const rates = new Map();

/** Points a second over the last few seconds, as text, which is empty until it is known. */
export function rateOf(name) {
  if (!rates.has(name)) return "";
  return rates.get(name) > 0 ? `${compact(rates.get(name))}/s` : "idle";
}

export function streamList(root, onListed) {
  const filter = h("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter streams" });
  const list = h("ul");
  const note = h("p.muted");
  const counts = []; // of the last few seconds, oldest first
  let [streams, items, selected] = [[], new Map(), ""];
  filter.oninput = draw;
  filter.hidden = true;
  // On a phone the list is folded away behind this.
  const toggle = button("Streams", () => unfold(toggle.ariaExpanded !== "true"));
  const unfold = (open) => (toggle.ariaExpanded = open);
  unfold(false);
  list.addEventListener("click", () => unfold(false));
  root.append(h("h2", "Streams"), toggle, filter, h("div.scroll", list, note));

  function measure() {
    const now = performance.now() / 1000;
    counts.push({ at: now, seen: new Map(streams.map(({ name, seen }) => [name, seen])) });
    while (counts.length > 2 && now - counts[1].at >= RATE_SECONDS) counts.shift();
    rates.clear();
    for (const { name, seen } of streams) {
      const before = counts.find((past) => past.seen.has(name));
      if (before.at < now) rates.set(name, (seen - before.seen.get(name)) / (now - before.at));
    }
  }

  function draw() {
    const wanted = filter.value.trim().toLowerCase();
    const found = streams.filter(({ name }) => name.toLowerCase().includes(wanted));
    const listed = found.slice(0, LISTED);
    items = new Map(listed.map(({ name }) => [name, items.get(name) ?? item(name)]));
    for (const { name, seen } of listed) items.get(name).update(seen, name === selected);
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
      ({ streams } = await get("v1/streams", signal));
    } catch (error) {
      if (!error.status) throw error;
      throw new Problem(0, { detail: error.message }); // with no list, nothing else works either
    }
    measure();
    draw();
    onListed(streams);
  });

  return {
    select(name) {
      selected = name;
      unfold(false);
      draw();
      items.get(name)?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
}

function item(name) {
  const [size, rate] = [h("span"), h("span.rate")];
  const link = h("a", { href: `#/${name}` }, h("b", name), size, rate);
  return {
    element: h("li", link),
    update(seen, selected) {
      size.textContent = `${compact(seen)} point${seen === 1 ? "" : "s"}`;
      rate.textContent = rateOf(name);
      rate.classList.toggle("flowing", rates.get(name) > 0);
      link.ariaCurrent = selected ? "page" : null;
    },
  };
}
