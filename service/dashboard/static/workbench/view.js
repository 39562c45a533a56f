// The workbench: one window of a stream, and two runs on it side by side.

import { call, drawingPath, get } from "../api.js";
import { axesPicker } from "../charts/axes.js";
import { button, fill, h } from "../dom.js";
import { compared, samePoints } from "./comparison.js";
import { jobList, streamJobs } from "./jobs.js";
import { memoryOf } from "./memory.js";
import { runPanel } from "./run.js";
import { windowPicker } from "./window.js";

const RESUMABLE = 50; // a side's job is looked for among so many of the stream's last

export function workbench(stream, signal) {
  const element = h("div.workbench");
  const verdict = h("p.verdict", { role: "status", hidden: true });
  const axes = stream.features.length
    ? axesPicker(stream, () => runs.forEach((run) => run.redraw()))
    : null;
  const memory = memoryOf(stream.name, signal);
  const windows = windowPicker(stream, axes?.element, (memory.window ??= {}), signal);
  let [runs, jobs] = [[], null];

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
      const fair = a && b && samePoints(a, b) ? compared(a, b) : null;
      runs[0].rank(b, fair);
      runs[1].rank(a, fair);
      verdict.hidden = !(a && b);
      const again = button("Run both", () => runs.forEach((run) => run.form.requestSubmit()));
      fill(verdict, fair?.element ?? ["A and B ran on different points. ", again]);
    },
  };

  async function build(limited) {
    const [{ algorithms }, api, earlier] = await Promise.all([
      get("v1/algorithms", limited),
      get("openapi.json", limited),
      streamJobs(stream.name, RESUMABLE, limited),
    ]);
    const catalogue = { algorithms, options: api.components.schemas.StreamJob.properties };
    const [a, b] = stream.features.length ? ["kmeans", "hdbscan"] : ["cobweb", "kmedoids"];
    runs = Object.entries({ A: a, B: b }).map(([letter, first]) =>
      runPanel(letter, first, catalogue, bench, (memory[letter] ??= {}), signal),
    );
    jobs = jobList(stream.name, runs);
    const pair = h(
      "div.pair",
      runs.map((run) => run.form),
      verdict,
      runs.map((run) => run.output),
    );
    fill(element, windows.element, jobs.element, pair);
    for (const run of runs) {
      const job = earlier.find(({ id }) => id === memory[run.letter].job);
      if (!job || (job.finished && job.status !== "done")) continue;
      windows.restore();
      run.resume(job.id);
    }
  }

  return {
    element,
    async update(latest, limited) {
      if (latest.erasure !== stream.erasure) for (const run of runs) run.redraw(); // for the captions
      stream = latest;
      windows.update(stream);
      if (!runs.length) await build(limited);
      await jobs.update(limited);
    },
  };
}
