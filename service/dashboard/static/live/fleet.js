// A fleet's members, with the troubled ones first and the reason for each.

import { drawingPath, get } from "../api.js";
import { arrange, button, card, h, refill } from "../dom.js";
import { compact, count, moment, plural } from "../format.js";
import { rateMeter } from "../rates.js";
import { reasonsOf } from "./news/reasons.js";

const PAGE = 100;

export function fleetView({ name, by }, _, hurry) {
  const [total, list, none] = [h("span.muted"), h("ol"), h("p.none", { hidden: true })];
  const filter = h("input", { type: "search", maxLength: 128, oninput: hurry });
  filter.placeholder = filter.ariaLabel = "Find a member";
  let [rows, limit] = [new Map(), PAGE];
  const more = button("Show more", () => {
    limit += PAGE;
    hurry();
  });
  more.hidden = true;
  const element = card("Members", [total, filter], list, none, more);
  element.classList.add("fleet");

  return {
    element,
    async update(fleet, signal) {
      const query = new URLSearchParams({ find: filter.value.trim(), limit });
      const { members, found } = await get(`${drawingPath(name)}/members?${query}`, signal);
      rows = new Map(members.map((m) => [m.name, rows.get(m.name) ?? row(m.name, name, by)]));
      for (const member of members) rows.get(member.name).update(member);
      arrange(
        list,
        [...rows.values()].map(({ element }) => element),
      );
      const troubled = fleet.open_incidents;
      total.textContent = troubled
        ? `${count(troubled)} with an open incident`
        : "No incident is open";
      more.hidden = found <= members.length;
      none.hidden = found > 0;
      none.textContent = fleet.members ? "None found." : `Each new value of ${by} makes a member.`;
    },
  };
}

function row(name, fleet, by) {
  const [state, size, rate] = [h("span.lines"), h("span.size"), rateMeter()];
  const title = h("b", h("small", `${by} `), name.slice(fleet.length + 1));
  const link = h("a", { href: `#/${name}` }, title, state, size, rate.element);
  return {
    element: h("li", link),
    update({ seen, open, incidents, incident }) {
      const past = incidents ? `${plural(incidents, "incident")}, ended` : "No incidents";
      const lines = [
        open ? `Incident open${incident ? ` since ${moment(incident.since)}` : ""}` : past,
        incident && reasonsOf(incident.why, incident)[0],
      ].filter(Boolean);
      refill(state, lines, () => lines.map((line) => h("span", line)));
      link.classList.toggle("troubled", open);
      size.textContent = `${compact(seen)} point${seen === 1 ? "" : "s"}`;
      rate.update(seen);
    },
  };
}
