// Chooses the points to run on. The first run fixes them, so later runs can be compared with it.

import { call, get, streamPath } from "../api.js";
import { button, dialog, field, fill, h, select } from "../dom.js";
import { count, localTime, plural } from "../format.js";

const KINDS = [
  ["last", "Last points"],
  ["all", "All stored"],
  ["range", "Range of seq"],
  ["time", "Span of time"],
  ["pinned", "Pinned"],
];

export function windowPicker(stream, axes) {
  const path = streamPath(stream.name);
  const whole = (properties) => h("input", { type: "number", min: 0, step: 1, ...properties });
  const instant = () => h("input", { type: "datetime-local", step: 1 });
  const kind = select(KINDS);
  const last = whole({ value: 10_000, min: 1, required: true });
  const [from, to, since, until] = [whole(), whole(), instant(), instant()];
  const pins = select([], { required: true });
  const fields = {
    last: [field("How many", last)],
    range: [field("From", from), field("Up to", to)],
    time: [field("Since", since), field("Until", until)],
    pinned: [field("Name", pins)],
  };
  const bounds = h("span.group");
  const status = h("span.muted");
  const renew = button("Use the newest points", release);
  const pin = button("Pin…", askToPin, { title: "Keep these points out of retention's reach" });
  const choice = h(
    "form.group",
    { onsubmit: (event) => event.preventDefault() },
    field("Window", kind),
    bounds,
  );
  let fixed = null;

  choice.oninput = release;
  kind.onchange = () => {
    fill(bounds, fields[kind.value]);
    if (kind.value === "pinned") listPins().catch((error) => (status.textContent = error.message));
    if (kind.value === "time" && !since.value)
      since.value = localTime(stream.clock - 3600).slice(0, -4);
  };

  async function listPins() {
    const { windows } = await get(`${path}/windows`);
    const option = (w) => h("option", { value: w.name }, `${w.name} (${plural(w.count, "point")})`);
    fill(pins, windows.length ? windows.map(option) : h("option", { value: "" }, "None yet"));
  }

  function release() {
    fixed = null;
    update(stream);
  }

  /** The chosen window, with an open end closed at the stream's newest point. */
  function closed({ seen, stored, clock }) {
    const seconds = ({ value }) => (value ? new Date(value).getTime() / 1000 : undefined);
    const given = ({ value }) => (value ? Number(value) : undefined);
    const windows = {
      last: { from: seen - last.value > stored.from ? seen - last.value : undefined, to: seen },
      all: { to: seen },
      range: { from: given(from), to: given(to) ?? seen },
      time: { since: seconds(since), until: seconds(until) ?? clock + 1e-5 },
      pinned: { name: pins.value },
    };
    const open = { range: !to.value, time: !until.value, pinned: false }[kind.value] ?? true;
    return { window: windows[kind.value], seen: open ? seen : Infinity };
  }

  async function resolve() {
    const latest = await get(path);
    fixed ??= closed(latest);
    update(latest);
    return fixed.window;
  }

  function askToPin() {
    if (!choice.reportValidity()) return;
    const name = h("input", { required: true });
    const why = h("p", "A pinned window is a copy, which retention does not drop.");
    dialog("Pin this window", [why, field("Name", name)], "Pin", async () => {
      await call("PUT", `${path}/windows/${encodeURIComponent(name.value)}`, await resolve());
      await listPins();
      [kind.value, pins.value] = ["pinned", name.value];
      fill(bounds, fields.pinned);
      release();
    });
  }

  function update(latest) {
    stream = latest;
    const { from: first, to: end } = stream.stored;
    [from.placeholder, to.placeholder] = [first, end];
    renew.hidden = !fixed || fixed.seen >= end;
    pin.hidden = kind.value === "pinned";
    status.textContent = renew.hidden
      ? `${plural(end - first, "point")} stored`
      : `Runs stay on the points before seq ${count(fixed.seen)}`;
  }

  fill(bounds, fields.last);
  const view = axes && h("div.field", h("span", "Axes"), axes);
  const element = h(
    "section.card.window",
    { ariaLabel: "Window" },
    choice,
    pin,
    status,
    renew,
    view,
  );
  return { element, update, resolve, release, valid: () => choice.reportValidity() };
}
