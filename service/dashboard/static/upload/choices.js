// What the user chooses for the new stream as a whole: name, distance, half-life and fleet.

import { get } from "../api.js";
import { field, fill, h, select } from "../dom.js";
import { count, plural } from "../format.js";

const NAME = "[A-Za-z0-9_][A-Za-z0-9_.:@\\-]{0,127}";
const METRICS = {
  euclidean: ["Euclidean", "For measurements."],
  haversine: ["On the globe", "Haversine, for a latitude and longitude."],
  cosine: ["Cosine", "For embeddings."],
};
const UNITS = { rows: "rows", m: "minutes", h: "hours", d: "days", w: "weeks", never: "never" };
const LISTED = 50; // with more features than this, none is offered as a fleet's field
const FADED = 4; // half-lives, after which a row counts for a sixteenth

/** A stream's name from a file's. */
export function streamName(stem) {
  const plain = stem.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("ß", "ss");
  const name = plain.replace(/[^\w.-]+/g, "-").replace(/^[.-]+|-+$/g, "");
  return name.slice(0, 120) || "upload";
}

/** The name, with a number after it if a stream has it already. */
export async function freeName(name) {
  const { streams } = await get(`v1/streams?prefix=${encodeURIComponent(name)}`);
  const taken = new Set(streams.map((stream) => stream.name));
  let free = name;
  for (let n = 2; taken.has(free); n++) free = `${name}-${n}`;
  return free;
}

export function streamChoices(suggested, onchange) {
  const name = h("input", { value: suggested, required: true, pattern: NAME });
  const named = Object.entries(METRICS).map(([metric, [label]]) => [metric, label]);
  const metric = select([["auto", "Automatic"], ...named], { onchange });
  const length = h("input", { type: "number", min: 0.001, step: "any", ariaLabel: "Half-life" });
  const unit = select(Object.entries(UNITS), { ariaLabel: "Unit of the half-life" });
  const by = select([["", "The whole file"]], { onchange });
  const [metricHint, fadingHint, byHint] = [h("small"), h("small"), h("small")];
  length.onchange = onchange;
  unit.onchange = () => {
    length.disabled = unit.value === "never";
    length.value = ["rows", "never"].includes(unit.value) ? "" : length.value || 1;
    length.required = unit.value !== "rows";
    length.placeholder = "";
    onchange();
  };

  function halfLife() {
    if (unit.value === "never") return null;
    if (!length.value) return undefined;
    return unit.value === "rows" ? Number(length.value) : `${length.value}${unit.value}`;
  }

  const distance = field("Distance", metric);
  distance.append(metricHint);
  const fleet = field("One model for", by);
  fleet.append(byHint);
  const element = h(
    "div.choices",
    field("Stream name", name, "Letters, digits and _ . : @ -"),
    distance,
    h("div.field", h("span", "Half-life"), h("div.joined", length, unit), fadingHint),
    fleet,
  );
  return {
    element,
    name,
    settings: () => ({ metric: metric.value, half_life: halfLife(), by: by.value || undefined }),

    show(preview) {
      const [label, use] = METRICS[preview.metric];
      metric.options[0].text = metric.value === "auto" ? `Automatic: ${label}` : "Automatic";
      metricHint.textContent = use;
      if (halfLife() === undefined) length.placeholder = count(preview.half_life);
      fadingHint.textContent = fading(preview);
      const chosen = by.value;
      const keys = preview.columns.filter(({ role }) => role === "attribute" || role === "id");
      const numbers = preview.fields.filter(
        ({ name, kind }) =>
          kind === "number" && preview.columns.some((c) => c.name === name && c.role === "feature"),
      );
      const names = [
        ...keys,
        ...(numbers.length > 1 && numbers.length <= LISTED ? numbers : []),
      ].map(({ name }) => name);
      if (chosen && !names.includes(chosen)) names.push(chosen);
      fill(
        by,
        by.options[0],
        names.map((name) => new Option(`Each ${name}`, name)),
      );
      by.value = chosen;
      by.disabled = !names.length;
      byHint.textContent = chosen
        ? `${plural(preview.members, "stream")}, of about ${plural(Math.round(preview.rows / (preview.members || 1)), "row")} each.`
        : "Or one for each device, shop or site.";
    },
  };
}

function fading({ half_life: halfLife, rows, roles }) {
  if (halfLife === null) return "Old rows count as much as new ones.";
  if (typeof halfLife === "string")
    return roles.time
      ? `A row counts half at this age, by ${roles.time}.`
      : "No column is the time, so rows age from now.";
  return rows > FADED * halfLife
    ? `The first ${count(rows - FADED * halfLife)} rows will hardly count.`
    : "A row counts half after this many more.";
}
