// Stored points as a table: a cluster's members, or all there is to see of a stream with no numbers.

import { get, streamPath } from "../api.js";
import { card, fill, h, table } from "../dom.js";
import { count, moment, value } from "../format.js";

const COLUMNS = 12;
const READABLE_FEATURES = 50;
const RECENT = 50;

/** Text first. Vectors, and features by the dozen, tell a reader nothing and are left out. */
export function rowTable({ features, roles }, points) {
  const time = roles.time ?? "time";
  const numeric = new Set(features);
  const isWordy = (name) => points.some((point) => String(point[name]).includes(" "));
  const isWide = (name) =>
    (numeric.has(name) && numeric.size > READABLE_FEATURES) ||
    (points[0][name]?.length > 4 && Array.isArray(points[0][name]));
  const own = Object.keys(points[0])
    .filter((name) => !["seq", "cluster", time].includes(name) && !isWide(name))
    .sort((a, b) => isWordy(b) - isWordy(a) || numeric.has(a) - numeric.has(b))
    .slice(0, COLUMNS);
  const cell = (content) =>
    h(
      String(content).includes(" ") ? "td.prose" : "td",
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

export function recentRows({ name }, signal) {
  const rows = h("div.rows");
  const link = h("a", { href: `#/${name}/workbench` }, "workbench");
  const why = "This stream has no numeric feature, so it has no live clusters. The ";
  const about = h(
    "p.note",
    why,
    link,
    " clusters its attributes with cobweb, k-medoids and others.",
  );
  let seen = 0;
  return {
    element: card("Latest points", null, about, rows),
    async update(stream) {
      if (stream.seen === seen) return;
      const { points } = await get(`${streamPath(name)}/points?last=${RECENT}`, signal);
      fill(rows, points.length > 0 && rowTable(stream, points.reverse()));
      seen = stream.seen;
    },
  };
}
