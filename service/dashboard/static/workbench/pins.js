// Pinned windows: the user's own, and the one that holds a run's points while retention moves on.

import { call, get, request } from "../api.js";
import { button, dialog, fill, h, select } from "../dom.js";
import { count, instant, moment, plural } from "../format.js";

const HELD_SECONDS = 3600;

const pinPath = (path, name) => `${path}/windows/${encodeURIComponent(name)}`;
export const pin = (path, name, window) => call("PUT", pinPath(path, name), window);
export const unpin = (path, name) =>
  request(pinPath(path, name), { method: "DELETE", keepalive: true });

/** Pins a window under a name of the page's own. The server deletes it if this tab never does. */
export function hold(path, window) {
  const name = `workbench-${Math.random().toString(36).slice(2, 10)}`;
  return call("PUT", `${pinPath(path, name)}?ttl=${HELD_SECONDS}`, window);
}

/** A menu of the stream's pins, with the span of the chosen one and a way to delete it. */
export function pinMenu(path, onchange) {
  const menu = select([], { required: true, onchange: describe });
  const span = h("span.muted");
  const remove = button("Delete…", askToDelete, {
    ariaLabel: "Delete this pin",
    hidden: true,
    className: "needs-write",
  });
  let pins = [];

  function describe() {
    const chosen = pins.find(({ name }) => name === menu.value);
    remove.hidden = !chosen;
    span.textContent = chosen ? spanOf(chosen) : "";
  }

  async function list(chosen = menu.value) {
    pins = (await get(`${path}/windows`)).windows;
    fill(menu, pins.length ? pins.map(({ name }) => new Option(name)) : new Option("None yet", ""));
    if (pins.some(({ name }) => name === chosen)) menu.value = chosen;
    describe();
  }

  function askToDelete() {
    const name = menu.value;
    const what = h(
      "p",
      `${span.textContent}. Those that retention has dropped are then gone for good.`,
    );
    const { element } = dialog(`Delete the pin ${name}?`, what, "Delete", async () => {
      await unpin(path, name);
      await list();
      onchange();
    });
    element.classList.add("grave");
  }

  return { menu, span, remove, list };
}

function spanOf({ count: points, from, to, earliest, latest, expires }) {
  const [start, end] = [earliest, latest].map((time) => time != null && instant(time));
  const sameDay = start && end.startsWith(start.slice(0, 10));
  return [
    plural(points, "point"),
    points && `seq ${count(from)} to ${count(to - 1)}`,
    start && (start === end ? start : `${start} to ${sameDay ? end.slice(11) : end}`),
    expires && `kept until ${moment(expires)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}
