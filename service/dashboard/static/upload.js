// Takes a dropped or chosen file, and opens its preview if it can be sent at all.

import { sendCommand } from "./commands.js";
import { dialog, h } from "./dom.js";
import { mayWrite } from "./role.js";
import { streamName } from "./upload/choices.js";
import { addData } from "./upload/view.js";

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

export function acceptDrops() {
  const hint = (on) => document.body.classList.toggle("dropping", on);
  addEventListener("dragleave", (event) => event.relatedTarget || hint(false));
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    hint(mayWrite());
  });
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    hint(false);
    for (const file of event.dataTransfer.files) upload(file);
  });
}

export function upload(file) {
  if (!mayWrite()) return tell("This key only reads", h("p", "Adding data takes a write key."));
  const [, stem, extension = ""] = file.name.match(/^(.*?)(\.[^.]*)??(\.gz)?$/is);
  const type = Object.keys(FORMATS).find((t) => FORMATS[t].includes(extension.toLowerCase()));
  if (!type) {
    const known = h("p", `Shoal reads ${EXTENSIONS.join(", ")}, and each of them with .gz.`);
    return tell(`${file.name} is not a known kind of file`, known);
  }
  if (file.size > BODY_MIB * 2 ** 20) {
    const limit = h("p", `This page takes up to ${BODY_MIB} MiB.`);
    return tell(`${file.name} is too large to drop`, limit, sendCommand(streamName(stem), file));
  }
  addData(file, type, streamName(stem));
}

function tell(title, ...content) {
  dialog(title, content, "Close", () => {}).cancel.remove();
}
