// How to get points in: drop a file, or send them.

import { command, firstPoint } from "./commands.js";
import { button, h } from "./dom.js";
import { EXTENSIONS, upload } from "./upload.js";

export function welcome() {
  const picker = h("input", { type: "file", hidden: true, accept: `${EXTENSIONS},.gz` });
  picker.onchange = () => {
    if (picker.files.length) upload(picker.files[0]);
    picker.value = "";
  };
  const choose = button("Choose a file", () => picker.click(), { className: "primary" });
  return h(
    "div.welcome",
    h("h1", "Watch your data cluster"),
    h("p.muted", "The first point creates a stream. There is nothing to set up or tune."),
    h(
      "section.drop-zone",
      h("img", { src: "static/logo.svg", alt: "" }),
      h("h2", "Drop a file anywhere on this page"),
      h("p.muted", "CSV, JSON, NDJSON, Parquet, Arrow or .npy, gzipped or not"),
      choose,
      picker,
    ),
    h("h2", "Or send a point"),
    firstPoint("first"),
    h("h2", "Or watch a drifting stream"),
    command("shoal demo"),
  );
}
