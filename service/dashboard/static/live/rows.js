// Stored points as a table: a cluster's members, or all there is to see of a stream with no numbers.

import { get, streamPath } from "../api.js";
import { card, fill, h, table } from "../dom.js";
import { count, moment, value } from "../format.js";

const COLUMNS = 12;
const READABLE_FEATURES = 50;
const READABLE_VECTOR = 6;
const RECENT = 50;

/** The caption first. Vectors, and features by the dozen, tell a reader nothing and are left out. */
export function fieldsOf({ features, roles }, points, caption) {
  const numeric = new Set(features);
  const isWide = (name) =>
    (numeric.has(name) && numeric.size > READABLE_FEATURES) ||
    (points[0][name]?.length > READABLE_VECTOR && Array.isArray(points[0][name]));
  const rank = (name) => (name === caption ? 0 : numeric.has(name) ? 2 : 1);
  return Object.keys(points[0])
    .filter((name) => !["seq", "cluster", roles.time ?? "time"].includes(name) && !isWide(name))
    .sort((a, b) => rank(a) - rank(b));
}

export function rowTable(stream, points, caption) {
  const time = stream.roles.time ?? "time";
  const own = fieldsOf(stream, points, caption).slice(0, COLUMNS);
  const cell = (content) =>
    h(
      String(content).length > 30 ? "td.prose" : "td",
      Array.isArray(content) ? content.map(value).join(", ") : value(content),
    );
  return table(
    [...own, "seq", time],
    points.map((point) => [
      ...own.map((name) => cell(point[name])),
      count(point.seq),
      moment(point[time]),
    ]),
  );
}

export function recentRows({ name }) {
  const rows = h("div.rows");
  const link = h("a", { href: `#/${name}/workbench` }, "workbench");
  const why = "This stream has no numeric feature, so it has no live clusters. The ";
  const about = h(
    "p.note",
    why,
    link,
    " clusters its attributes with cobweb, k-medoids and others.",
  );
  let shown = null;
  return {
    element: card("Latest points", null, about, rows),
    async update(stream, signal) {
      if (stream.revision === shown) return;
      const { points } = await get(`${streamPath(name)}/points?last=${RECENT}`, signal);
      fill(rows, points.length > 0 && rowTable(stream, points.reverse()));
      shown = stream.revision;
    },
  };
}
