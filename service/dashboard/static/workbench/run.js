// One side of the workbench: an algorithm's form, its job's progress, and then its result.

import { call, get, streamPath } from "../api.js";
import { button, fill, h, notice, select } from "../dom.js";
import { schemaForm } from "./form.js";
import { optionsForm } from "./options.js";
import { resultView } from "./result.js";

const WAIT_SECONDS = 0.4; // for each answer about a job, which comes at once when the job ends

export function runPanel(letter, first, { algorithms, options }, bench, signal) {
  const numeric = bench.stream().features.length > 0;
  const usable = algorithms.filter(({ data }) => numeric || data.includes("nominal"));
  const choice = select(
    usable.map(({ name }) => [name, name]),
    { ariaLabel: "Algorithm", value: first },
  );
  const [summary, paramsGrid, optionsGrid] = [h("p.muted"), h("div.fields"), h("div.fields")];
  const start = h("button.primary", "Run");
  const cancel = button("Cancel", null, { hidden: true });
  const [bar, stage] = [
    h("progress", { ariaLabel: "Progress" }),
    h("span.muted", { role: "status" }),
  ];
  const progress = h("div.progress", { hidden: true }, bar, stage);
  const problem = h("div");
  const form = h(
    "form.card.run",
    { ariaLabel: `Run ${letter}` },
    h("header", h("b.letter", letter), choice, cancel, start),
    summary,
    paramsGrid,
    h("details", h("summary", "Options"), optionsGrid),
    progress,
    problem,
  );
  const invitation =
    letter === "A" ? "Choose an algorithm and press Run." : "Run a second one to compare the two.";
  const output = h("section.result", { ariaLabel: `Result ${letter}` }, h("p.none", invitation));
  let [params, extras, result, view, leaving] = [null, null, null, null, new AbortController()];

  choice.onchange = () => {
    const algorithm = algorithms.find(({ name }) => name === choice.value);
    params = schemaForm(algorithm.params.properties);
    extras = optionsForm(options, algorithm, bench.stream());
    fill(summary, algorithm.summary, h("small", ` Cost: ${algorithm.cost.replaceAll("`", "")}.`));
    fill(paramsGrid, params.elements);
    fill(optionsGrid, extras.elements);
    fill(problem);
  };
  choice.onchange();

  async function run() {
    const asked = { algorithm: choice.value, params: params.read(), ...extras.read() };
    const window = await bench.windows.resolve();
    let job = await call("POST", `${streamPath(bench.stream().name)}/offline?wait=0`, {
      ...asked,
      window,
    });
    const path = `v1/jobs/${job.id}`;
    cancel.onclick = () =>
      call("DELETE", path).catch((error) => fill(problem, notice(error.message)));
    cancel.hidden = false;
    signal.addEventListener("abort", () => job.finished || cancel.onclick()); // nobody would see it
    while (!job.finished) {
      if (job.progress) bar.value = job.progress;
      stage.textContent = job.stage;
      job = await get(`${path}?wait=${document.hidden ? 30 : WAIT_SECONDS}`, signal);
    }
    if (job.status === "cancelled")
      return fill(problem, h("p.muted", { role: "status" }, "Cancelled."));
    if (job.status === "failed") throw new Error(job.error);
    leaving.abort();
    leaving = new AbortController();
    result = job.result;
    view = resultView(letter, job, window, bench, AbortSignal.any([signal, leaving.signal]));
    fill(output, view.element);
    bench.compare();
    const unseen = output.getBoundingClientRect().top > innerHeight - 100;
    if (unseen && form.contains(document.activeElement))
      output.firstChild.scrollIntoView({ block: "nearest" });
  }

  form.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!progress.hidden || !bench.windows.valid()) return;
    fill(problem);
    bar.removeAttribute("value");
    stage.textContent = "reading the window";
    [start.ariaDisabled, progress.hidden] = [true, false];
    try {
      await run();
    } catch (error) {
      if (error.code === "no_longer_kept") bench.windows.release();
      fill(problem, notice(error.message));
    }
    if (document.activeElement === cancel) start.focus();
    [start.ariaDisabled, progress.hidden, cancel.hidden] = [false, true, true];
  };

  return {
    form,
    output,
    result: () => result,
    redraw: () => view?.redraw(),
    rank: (rival) => view?.rank(rival),
  };
}
