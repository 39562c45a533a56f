// Turns a dropped file into a new stream. If the file is refused, no stream is left behind.

import { request, streamPath } from "./api.js";
import { command } from "./commands.js";
import { dialog, field, h, select } from "./dom.js";
import { plural } from "./format.js";

const BODY_MIB = 128;

const FORMATS = {
  "text/csv": [".csv", ".tsv", ".txt"],
  "application/json": [".json"],
  "application/x-ndjson": [".ndjson", ".jsonl"],
  "application/vnd.apache.parquet": [".parquet", ".pq"],
  "application/vnd.apache.arrow.stream": [".arrow", ".arrows", ".ipc"],
  "application/vnd.apache.arrow.file": [".feather"],
  "application/x-npy": [".npy"],
  "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": [".xlsx"],
  "application/geo+json": [".geojson"],
  "application/gpx+xml": [".gpx"],
  "text/x-arff": [".arff"],
};
export const EXTENSIONS = Object.values(FORMATS).flat();

const METRICS = [
  ["auto", "Whatever the columns show"],
  ["euclidean", "Measurements (Euclidean)"],
  ["haversine", "Latitude and longitude (haversine)"],
  ["cosine", "Embeddings (cosine)"],
];

// Parameters of a Content-Type, for a file that the server finds ambiguous.
const HINTS = {
  delimiter: ["comma", "semicolon", "tab", "pipe", "space"],
  decimal: ["point", "comma"],
  header: ["present", "absent"],
  dates: ["day_first", "month_first"],
  charset: ["cp1252", "cp1250", "cp1251", "utf-16-le", "shift_jis", "gb18030"],
};

export function acceptDrops() {
  const hint = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragleave", (event) => event.relatedTarget || hint(false));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint(true);
  });
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    hint(false);
    for (const file of event.dataTransfer.files) upload(file);
  });
}

export function upload(file) {
  const [, stem, extension = ""] = file.name.match(/^(.*?)(\.[^.]*)??(\.gz)?$/is);
  const type = Object.keys(FORMATS).find((t) => FORMATS[t].includes(extension.toLowerCase()));
  const suggested = streamName(stem);
  if (!type) {
    const known = h("p", `Shoal reads ${EXTENSIONS.join(", ")}, and each of them with .gz.`);
    return tell(`${file.name} is not a known kind of file`, known);
  }
  if (file.size > BODY_MIB * 2 ** 20) {
    const limit = h("p", `One request takes up to ${BODY_MIB} MiB.`);
    return tell(`${file.name} is too large to drop`, limit, sendInstead(suggested, file));
  }
  const pattern = "[A-Za-z0-9_][A-Za-z0-9_.:@\\-]{0,127}";
  const name = h("input", { value: suggested, required: true, pattern });
  const metric = select(METRICS);
  const skip = h("input", { type: "checkbox" });
  const hints = (type === "text/csv" ? Object.keys(HINTS) : ["dates"]).map((hint) =>
    select([["", "detect"], ...HINTS[hint].map((option) => [option, option])], { name: hint }),
  );
  const reading = h(
    "details",
    h("summary", "How to read it"),
    h(
      "div.hints",
      hints.map((hint) => field(hint.name, hint)),
    ),
  );
  const content = [
    field("Stream name", name, "Letters, digits and _ . : @ -"),
    field("The numbers are", metric),
    h("label.check", skip, "Skip rows that cannot be read"),
    reading,
  ];
  dialog(`Cluster ${file.name}`, content, "Cluster", async () => {
    const hinted = [
      type,
      ...hints.filter((hint) => hint.value).map((hint) => `${hint.name}=${hint.value}`),
    ];
    const sent = send(name.value, metric.value, skip.checked, file, hinted.join("; "));
    sent.catch(
      ({ message }) =>
        (reading.open ||= hints.some((hint) => RegExp(`${hint.name}[="]`).test(message))),
    );
    const { skipped, reasons } = await sent;
    location.hash = `#/${name.value}`;
    if (skipped) {
      tell(
        `Skipped ${plural(skipped.length, "row")}`,
        h(
          "ul",
          reasons.map((r) => h("li", r)),
        ),
      );
    }
  });
}

async function send(name, metric, skip, file, type) {
  const path = streamPath(name);
  const created = await request(path, { method: "PUT", body: JSON.stringify({ metric }) }).catch(
    (error) => (error.status === 409 ? error : Promise.reject(error)),
  );
  if (created.status !== 201)
    throw new Error(`There is already a stream ${name}. Use another name.`);
  try {
    const query = `labels=false&bad_rows=${skip ? "skip" : "error"}`;
    const options = { method: "POST", body: file, headers: { "Content-Type": type } };
    return await (await request(`${path}/points?${query}`, options)).json();
  } catch (error) {
    if (error.status >= 400 && error.status < 500) await request(path, { method: "DELETE" });
    if (error.status === 413) error.remedy = sendInstead(name, file);
    throw error;
  }
}

function streamName(stem) {
  const plain = stem.normalize("NFKD").replace(/\p{M}/gu, "");
  return (
    plain
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[.-]+|-+$/g, "")
      .slice(0, 128) || "upload"
  );
}

function sendInstead(name, file) {
  const quoted = `'./${file.name.replaceAll("'", "'\\''")}'`;
  const url = new URL(".", location).href.slice(0, -1);
  return [
    h("p", "This sends a file of any size:"),
    command(`shoal send ${name} ${quoted} --url ${url}`),
  ];
}

function tell(title, ...content) {
  dialog(title, content, "Close", () => {}).cancel.remove();
}
