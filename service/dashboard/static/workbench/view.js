// The workbench: one window of a stream, and two runs on it side by side.

import { call, drawingPath, get } from "../api.js";
import { axesPicker } from "../charts/axes.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { agreement } from "./indices.js";
import { runPanel } from "./run.js";
import { windowPicker } from "./window.js";

export function workbench(stream, signal) {
  const element = h("div.workbench");
  const verdict = h("p.verdict", { role: "status", hidden: true });
  const axes = stream.features.length
    ? axesPicker(stream, () => runs.forEach((run) => run.redraw()))
    : null;
  const windows = windowPicker(stream, axes?.element);
  let runs = [];

  const bench = {
    windows,
    stream: () => stream,

    /** The points of a window, placed by the axes that both runs share. */
    async sample(window) {
      const asked = { ...axes.viewpoint(), window };
      const answer = await call("POST", `${drawingPath(stream.name)}/sample`, asked, signal);
      return { points: answer.points, frame: axes.frame(asked, answer) };
    },

    compare() {
      const [a, b] = runs.map((run) => run.result());
      const same =
        a && b && a.seq.length === b.seq.length && a.seq.every((seq, i) => seq === b.seq[i]);
      runs[0].rank(same && b);
      runs[1].rank(same && a);
      verdict.hidden = !(a && b);
      if (!same)
        return fill(verdict, "A and B ran on different points. Run both again to compare them.");
      const index = h("b", number(agreement(a.labels, b.labels), 3));
      fill(
        verdict,
        "Agreement of A and B: ",
        index,
        h("small", "adjusted Rand; 1 is the same partition, 0 is chance"),
      );
    },
  };

  async function build() {
    const [{ algorithms }, api] = await Promise.all([
      get("v1/algorithms", signal),
      get("openapi.json", signal),
    ]);
    const catalogue = { algorithms, options: api.components.schemas.StreamJob.properties };
    const [a, b] = stream.features.length ? ["kmeans", "hdbscan"] : ["cobweb", "kmedoids"];
    runs = [runPanel("A", a, catalogue, bench, signal), runPanel("B", b, catalogue, bench, signal)];
    const pair = h(
      "div.pair",
      runs.map((run) => run.form),
      verdict,
      runs.map((run) => run.output),
    );
    fill(element, windows.element, pair);
  }

  return {
    element,
    async update(latest) {
      stream = latest;
      windows.update(stream);
      if (!runs.length) await build();
    },
  };
}
