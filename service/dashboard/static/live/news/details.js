// An outlier or an incident, opened: when it was, why it was odd, and the point's values.

import { get, streamPath } from "../../api.js";
import { dialog, fill, h, notice } from "../../dom.js";
import { count, duration, instant, plural, value } from "../../format.js";
import { fieldsOf } from "../rows.js";
import { reasonsOf } from "./reasons.js";

const FIELDS = 60;

/** `context` has the `stream`, the `scene`, a `signal`, and `show(seq)` to find a point. */
export function openOutlier({ seq, time, score, why }, context) {
  const { stream, scene, signal } = context;
  const side = score > scene.threshold ? "over" : "under";
  const facts = {
    Time: instant(time),
    Score: `${score.toFixed(3)}, ${side} the threshold of ${scene.threshold}`,
  };
  open(`Point ${count(seq)}`, facts, seq, context, async () => {
    if (why.length && stream.metric !== "cosine") return why;
    const path = `${streamPath(stream.name)}/outliers?from=${seq}&to=${seq + 1}`;
    return (await get(path, signal)).outliers[0]?.why ?? [];
  });
}

export function openIncident({ n, since, until, outliers, peak, worst, why }, context) {
  const { stream, signal } = context;
  const facts = {
    Began: instant(since),
    Ended:
      until == null ? "It is still open" : `${instant(until)}, after ${duration(until - since)}`,
    Size: plural(outliers, "outlier"),
    Worst: `Point ${count(worst)}, with a score of ${peak.toFixed(3)}`,
  };
  open(`Incident ${n}`, facts, worst, context, async () => {
    if (stream.metric !== "cosine") return why;
    const { incidents } = await get(`${streamPath(stream.name)}/incidents?after=${n - 1}`, signal);
    return incidents[0].why;
  });
}

function open(title, facts, seq, { stream, scene, signal, show }, findWhy) {
  const [reasons, values] = [0, 1].map(() => h("div", h("p.muted", "Loading…")));
  const content = [
    terms(Object.entries(facts)),
    h("section", h("h3", "Why"), reasons),
    h("section", h("h3", "Values"), values),
  ];
  const { element, cancel } = dialog(title, content, "Show in the plot", () => show(seq));
  element.classList.add("oddity");
  cancel.textContent = "Close";
  signal.addEventListener("abort", () => element.close());

  const load = (part, loading) =>
    loading.then(
      (found) => fill(part, found),
      (error) => fill(part, notice(error.message)),
    );
  const explain = (why) => {
    const sentences = reasonsOf(why, stream, scene.caption);
    if (!sentences.length) return h("p.muted", "No reason is kept for it.");
    return h(
      "ul",
      sentences.map((sentence) => h("li", sentence)),
    );
  };
  load(reasons, findWhy().then(explain));
  load(values, valuesOf(stream, seq, scene.caption, signal));
}

async function valuesOf(stream, seq, caption, signal) {
  const path = `${streamPath(stream.name)}/points?from=${seq}&to=${seq + 1}`;
  const [point] = seq < stream.stored.from ? [] : (await get(path, signal)).points;
  if (!point) return h("p.muted", "The point is no longer stored.");
  const names = fieldsOf(stream, [point], caption).slice(0, FIELDS);
  if (!names.length)
    return h("p.muted", `It has only its ${plural(stream.features.length, "feature")}.`);
  const unit = (name) =>
    stream.metric === "haversine" && stream.features.includes(name) ? "°" : "";
  return terms(names.map((name) => [name, value(point[name]) + unit(name)]));
}

const terms = (pairs) =>
  h(
    "dl",
    pairs.map(([term, text]) => [h("dt", term), h("dd", text)]),
  );
