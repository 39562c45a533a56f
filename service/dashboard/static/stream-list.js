// The list of streams with their rates. Its requests also tell whether the server is there.

import { get } from "./api.js";
import { arrange, h } from "./dom.js";
import { compact, count } from "./format.js";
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
  root.append(h("h2", "Streams"), filter, list, note);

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
    filter.hidden = streams.length < FILTER_FROM && !wanted;
    const more = found.length - listed.length;
    note.textContent = more ? `and ${count(more)} more` : found.length ? "" : "None found";
    if (!streams.length) note.textContent = "None yet";
  }

  poll(async () => {
    const offline = document.getElementById("offline");
    try {
      ({ streams } = await get("v1/streams"));
    } catch (error) {
      offline.textContent = `${error.message} Trying again…`;
      offline.hidden = false;
      return;
    }
    offline.hidden = true;
    measure();
    draw();
    onListed(streams);
  });

  return {
    select(name) {
      selected = name;
      draw();
      items.get(name)?.element.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
}

function item(name) {
  const [size, rate] = [h("span"), h("span.rate")];
  const link = h("a", { href: `#/${name}`, title: name }, h("b", name), size, rate);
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
