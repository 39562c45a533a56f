// How to get points in: drop a file, watch the demo, or send them.

import { firstPoint } from "./commands.js";
import { startDemo } from "./demo.js";
import { button, fill, h, notice } from "./dom.js";
import { EXTENSIONS, upload } from "./upload.js";

export function welcome() {
  const picker = h("input", { type: "file", hidden: true, accept: `${EXTENSIONS},.gz` });
  picker.onchange = () => {
    if (picker.files.length) upload(picker.files[0]);
    picker.value = "";
  };
  const choose = button("Choose a file", () => picker.click(), { className: "primary" });
  const problem = h("div");
  const demo = button("Start the demo", async () => {
    demo.disabled = true;
    await startDemo().catch((error) => fill(problem, notice(error.message)));
    demo.disabled = false;
  });
  return h(
    "div.welcome",
    h("h1", "Watch your data cluster"),
    h("p.muted", "The first point creates a stream. There is nothing to set up or tune."),
    h(
      "section.drop-zone",
      h("img", { src: "static/logo.svg", alt: "" }),
      h("h2", "Drop a file anywhere on this page"),
      h("p.muted", "CSV, Excel, JSON, Parquet, GPX and more. You see how it is read first."),
      choose,
      picker,
    ),
    h("h2", "Or watch a drifting stream"),
    h("div.offer", h("p.muted", "Clusters appear, meet, part and fade, every 40 seconds."), demo),
    problem,
    h("h2", "Or send a point"),
    firstPoint("first"),
  );
}
