// Downloads a stream's points as CSV, with the clusters that the live view shows.

import { drawingPath, request } from "./api.js";
import { dialog, download, field, h, select } from "./dom.js";
import { clusterName, count, instant } from "./format.js";

const CALENDAR_FROM = 1e8; // a clock that is below this, in 1973, counts from a start of its own
const MOVED_ON = "The stream has changed since this view was drawn, so its clusters may differ.";

/** `shown` is the live view's scene, with the `selected` cluster, if that view is open. */
export function confirmExport({ name, stored, clock, features, revision }, shown) {
  const { model, models, cut, moment, window, still } = shown ?? {};
  const all = Math.max((moment?.seen ?? stored.to) - stored.from, 0);
  const plotted = window ? window.to - window.from : all;
  const cluster = shown?.clusters.find(({ id }) => id === shown.selected);
  const parts = [
    [{}, `All ${count(all)} stored${moment ? " from before then" : ""}`],
    plotted < all && [
      { first: window.from, to: window.to },
      `The last ${count(plotted)}, as in the plot`,
    ],
    cluster && [{ cluster: cluster.id }, `Only ${clusterName(cluster.id, cluster.name)}`],
  ].filter(Boolean);
  const part = select(parts.map(([, label], i) => [i, label]));
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const zones = [...new Set([timeZone, "UTC"])].map((zone) => [zone, `Date and time in ${zone}`]);
  const zone = select([...zones, ["", "Seconds"]], {
    value: clock < CALENDAR_FROM ? "" : timeZone,
  });
  const title = models?.find(([key]) => key === model)[1];
  const [whose, suffix] = moment
    ? [`as of ${instant(moment.time)}, by the nearest centre`, `-at-${moment.seen}`]
    : cut
      ? ["in this preview", "-preview"]
      : [title ? `in ${title}` : "as it is now", model === models?.[0][0] ? "" : `-${model}`];
  const clustered = features.length ? `, and the id and name of its cluster ${whose}` : "";
  const content = [
    h("p", `Each point with all its fields${clustered}.`),
    still && !moment && shown.revision !== revision && h("p.caution", MOVED_ON),
    field("Points", part),
    field("Times", zone),
  ];
  const closing = new AbortController();
  const { element } = dialog(`Export ${name}`, content, "Download CSV", async () => {
    const [points] = parts[part.value];
    const asked = { model, cut, at: moment?.seen, ...points, zone: zone.value || null };
    const options = { method: "POST", body: JSON.stringify(asked), signal: closing.signal };
    const response = await request(`${drawingPath(name)}/export`, options);
    await saveCsv(await response.blob(), name + suffix);
  });
  element.addEventListener("close", () => closing.abort());
}

/** Excel takes a file for UTF-8 only if a byte order mark says so. Plain ASCII needs none. */
export async function saveCsv(blob, name) {
  const bytes = new Uint8Array(await blob.arrayBuffer());
  let ascii = 0;
  while (bytes[ascii] < 128) ascii++;
  const mark = ascii < bytes.length ? "\ufeff" : "";
  download(new Blob([mark, blob], { type: "text/csv" }), `${name}.csv`);
}
