// Downloads a stream's points as CSV, with the clusters that the live view shows.

import { request, streamPath } from "./api.js";
import { dialog, download, field, h, select } from "./dom.js";
import { clusterName, count } from "./format.js";

const CALENDAR_FROM = 1e8; // a clock that is below this, in 1973, counts from a start of its own
const PREVIEWED = "The plot shows a preview. To export its clusters, apply it first.";
const PAST = "The plot shows the past. The file has the clusters as they are now.";

/** `shown` is the live view's scene, with the `selected` cluster, if that view has been open. */
export function confirmExport({ name, stored, clock, features }, shown) {
  const model = shown && select(shown.models, { value: shown.model });
  const all = stored.to - stored.from;
  const cluster = shown?.clusters.find(({ id }) => id === shown.selected);
  const parts = [
    ["", `All ${count(all)} stored`],
    shown?.covered < all && [
      `last=${shown.covered}`,
      `The last ${count(shown.covered)}, as in the plot`,
    ],
    cluster && [`cluster=${cluster.id}`, `Only ${clusterName(cluster.id, cluster.name)}`],
  ];
  const part = select(parts.filter(Boolean));
  if (cluster)
    model.onchange = () => {
      const only = part.options[part.length - 1]; // an id means nothing to another model
      only.disabled = model.value !== shown.model;
      if (only.disabled && only.selected) part.value = "";
    };
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const zones = [...new Set([timeZone, "UTC"])].map((zone) => [zone, `Date and time in ${zone}`]);
  const zone = select([...zones, ["", "Seconds"]], {
    value: clock < CALENDAR_FROM ? "" : timeZone,
  });
  const content = [
    h(
      "p",
      `Each point with all its fields${features.length ? ", and its current cluster's id and name" : ""}.`,
    ),
    (shown?.cut || shown?.moment) && h("p.caution", shown.cut ? PREVIEWED : PAST),
    field("Points", part),
    model && field("Clusters of", model),
    field("Times", zone),
  ];
  const closing = new AbortController();
  const { element } = dialog(`Export ${name}`, content, "Download CSV", async () => {
    const query = new URLSearchParams(part.value);
    if (features.length) query.set("names", true);
    if (model) query.set("model", model.value);
    if (zone.value) query.set("zone", zone.value);
    const options = { headers: { Accept: "text/csv" }, signal: closing.signal };
    const response = await request(`${streamPath(name)}/points?${query}`, options);
    const isMain = !model || model.selectedIndex === 0;
    await saveCsv(await response.blob(), isMain ? name : `${name}-${model.value}`);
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
