// Chooses the points to run on. The first run fixes them, so later runs can be compared with it.

import { get, streamPath } from "../api.js";
import { button, dialog, field, fill, h, select } from "../dom.js";
import { count, instant, plural } from "../format.js";
import { remembered } from "./memory.js";
import { hold, pin, pinMenu, unpin } from "./pins.js";

const KINDS = [
  ["last", "Last points"],
  ["all", "All stored"],
  ["range", "Range of seq"],
  ["time", "Span of time"],
  ["pinned", "Pinned"],
];

export function windowPicker(stream, axes, memory, signal) {
  const path = streamPath(stream.name);
  const kept = (name, control) => remembered(control, memory, name);
  const whole = (properties) => h("input", { type: "number", min: 0, step: 1, ...properties });
  const timeInput = () => h("input", { type: "datetime-local", step: 1 });
  const kind = kept("kind", select(KINDS));
  const last = kept("last", whole({ value: 10_000, min: 1, required: true }));
  const [from, to] = [kept("from", whole()), kept("to", whole())];
  const [since, until] = [kept("since", timeInput()), kept("until", timeInput())];
  const pins = pinMenu(path, release);
  const fields = {
    last: [field("How many", last)],
    range: [field("From", from), field("Up to", to)],
    time: [field("Since", since), field("Until", until)],
    pinned: [field("Name", kept("pin", pins.menu)), pins.remove],
  };
  const bounds = h("span.group");
  const status = h("span.muted");
  const renew = button("Use the newest points", release);
  const keep = button("Pin…", askToPin, {
    title: "Keep these points out of retention's reach",
    className: "needs-write",
  });
  const choice = h(
    "form.group",
    { onsubmit: (event) => event.preventDefault(), oninput: release },
    field("Window", kind),
    bounds,
  );
  let fixing = null; // the promise of what is `fixed`, which both sides may wait for
  let fixed = null;

  kind.onchange = () => {
    fill(bounds, fields[kind.value]);
    if (kind.value === "pinned")
      pins.list(memory.pin).catch((error) => (pins.span.textContent = error.message));
    if (kind.value === "time" && !since.value)
      memory.since = since.value = instant(stream.clock - 3600);
  };

  function release() {
    // A pin that this fails to delete is listed with the others, and goes when it expires.
    fixing?.then(({ held, window }) => held && unpin(path, window.name)).catch(() => {});
    fixing = fixed = memory.fixed = null;
    update(stream);
  }

  /** The window as the user has put it, whose end may be open. */
  function chosen() {
    const seconds = ({ value }) => (value ? new Date(value).getTime() / 1000 : undefined);
    const given = ({ value }) => (value ? Number(value) : undefined);
    return {
      last: { last: given(last) },
      all: {},
      range: { from: given(from), to: given(to) },
      time: { since: seconds(since), until: seconds(until) },
      pinned: { name: pins.menu.value },
    }[kind.value];
  }

  /** Closes an open end at the newest point. Once retention is at work, only a copy stays put. */
  async function fix() {
    const [asked, { seen, stored, clock }] = [chosen(), await get(path)];
    if (asked.name) return { window: asked };
    const isOpen = asked.to === undefined && asked.until === undefined;
    if (stored.from > 0) {
      // With a key that only reads, or no room for a pin, the run goes ahead without.
      const held = await hold(path, asked).catch(() => null);
      if (held) return { window: { name: held.name }, seen: isOpen ? held.to : null, held: true };
    }
    const start = seen - asked.last > stored.from ? seen - asked.last : asked.from;
    const window =
      kind.value === "time"
        ? { since: asked.since, until: asked.until ?? clock + 1e-5 }
        : { from: start, to: asked.to ?? seen };
    return { window, seen: isOpen ? seen : null };
  }

  async function resolve() {
    const mine = (fixing ??= fix());
    try {
      const found = await mine;
      if (mine === fixing) [fixed, memory.fixed] = [found, found.held ? null : found];
      update(stream);
      return found.window;
    } catch (error) {
      if (mine === fixing) release();
      throw error;
    }
  }

  function askToPin() {
    if (!choice.reportValidity()) return;
    const name = h("input", { required: true, pattern: "[A-Za-z0-9_][A-Za-z0-9_.:@\\-]{0,127}" });
    const why = h("p", "A pinned window is a copy, which only erasure or an age limit drops.");
    const named = field("Name", name, "Letters, digits and _ . : @ -");
    dialog("Pin this window", [why, named], "Pin", async () => {
      await pin(path, name.value, fixed?.window ?? chosen());
      await pins.list(name.value);
      memory.kind = kind.value = "pinned";
      memory.pin = name.value;
      fill(bounds, fields.pinned);
      release();
    });
  }

  function update(latest) {
    stream = latest;
    const { from: first, to: end } = stream.stored;
    [from.placeholder, to.placeholder] = [first, end];
    renew.hidden = !(fixed?.seen && fixed.seen < end);
    keep.hidden = status.hidden = kind.value === "pinned";
    pins.span.hidden = !status.hidden;
    status.textContent = renew.hidden
      ? `${plural(end - first, "point")} stored`
      : `Runs stay on ${fixed.held ? "a copy of " : ""}the points before seq ${count(fixed.seen)}`;
  }

  const leave = () => (!fixed || fixed.held) && release();
  addEventListener("pagehide", leave, { signal });
  signal.addEventListener("abort", leave);
  kind.onchange();
  const view = axes && h("div.field", h("span", "Axes"), axes);
  const parts = [choice, keep, status, pins.span, renew, view];
  return {
    element: h("section.card.window", { ariaLabel: "Window" }, parts),
    update,
    resolve,
    release,
    valid: () => choice.reportValidity(),

    /** Goes back to the points that were fixed before a reload. */
    restore() {
      if (memory.fixed) fixing = Promise.resolve((fixed = memory.fixed));
    },
  };
}
