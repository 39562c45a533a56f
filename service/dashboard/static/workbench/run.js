// One side of the workbench: an algorithm's form, its job's progress, and then its result.

import { call, get, streamPath } from "../api.js";
import { button, fill, h, notice, select } from "../dom.js";
import { schemaForm } from "./form.js";
import { remembered } from "./memory.js";
import { optionsForm } from "./options.js";
import { resultView } from "./result.js";

const WAIT_SECONDS = 0.4; // for each answer about a job, which comes at once when the job ends
const RETRY_MS = 1000;
const PATIENCE_MS = 20_000;

export function runPanel(letter, first, { algorithms, options }, bench, memory, signal) {
  const numeric = bench.stream().features.length > 0;
  const usable = algorithms.filter(({ data }) => numeric || data.includes("nominal"));
  const choice = select(
    usable.map(({ name }) => [name, name]),
    { ariaLabel: "Algorithm", value: first },
  );
  const [summary, paramsGrid, optionsGrid] = [h("p.muted"), h("div.fields"), h("div.fields")];
  const changed = h("span.changed");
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
    h("header", h("b.letter", letter), remembered(choice, memory, "algorithm"), cancel, start),
    summary,
    paramsGrid,
    h("details", h("summary", "Options", changed), optionsGrid),
    progress,
    problem,
  );
  const invitation =
    letter === "A" ? "Choose an algorithm and press Run." : "Run a second one to compare the two.";
  const output = h("section.result", { ariaLabel: `Result ${letter}` }, h("p.none", invitation));
  let [params, extras, result, view, jobId] = [null, null, null, null, null];
  let [working, showing] = [new AbortController(), new AbortController()];

  choice.onchange = () => {
    const algorithm = algorithms.find(({ name }) => name === choice.value);
    params = schemaForm(algorithm.params.properties, ((memory.params ??= {})[choice.value] ??= {}));
    extras = optionsForm(options, algorithm, bench.stream(), (memory.options ??= {}));
    fill(summary, algorithm.summary, h("small", ` Cost: ${algorithm.cost.replaceAll("`", "")}.`));
    fill(paramsGrid, params.elements);
    fill(optionsGrid, extras.elements);
    fill(problem);
    optionsGrid.oninput();
  };
  optionsGrid.oninput = () => (changed.textContent = extras.changed().join(", "));
  choice.onchange();

  /** Gives the new job's id. If its points have gone meanwhile, it takes the newest once. */
  async function submit(again = true) {
    const asked = { algorithm: choice.value, params: params.read(), ...extras.read() };
    const window = await bench.windows.resolve();
    const path = `${streamPath(bench.stream().name)}/offline?wait=0`;
    try {
      return (await call("POST", path, { ...asked, window })).id;
    } catch (error) {
      if (!["no_longer_kept", "window_not_found"].includes(error.code)) throw error;
      bench.windows.release();
      if (again) return submit(false);
      throw error;
    }
  }

  /** Waits for the job's end, through any spell in which the server does not answer. */
  async function follow(id, signal) {
    const path = `v1/jobs/${id}`;
    cancel.onclick = () =>
      call("DELETE", path).catch((error) => fill(problem, notice(error.message)));
    cancel.hidden = false;
    for (let patience = PATIENCE_MS; ;) {
      const overdue = AbortSignal.timeout(patience);
      try {
        const limited = AbortSignal.any([signal, overdue]);
        const job = await get(`${path}?wait=${document.hidden ? 3 : WAIT_SECONDS}`, limited);
        if (job.finished) return job;
        if (job.progress) bar.value = job.progress;
        stage.textContent = job.stage;
      } catch (error) {
        if (signal.aborted || (error.status >= 400 && error.status < 429)) throw error;
        if (overdue.aborted) patience *= 2; // it may be a large result on a slow line
        stage.textContent = "no answer; still trying";
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  function show(job) {
    if (job.status === "cancelled")
      return fill(problem, h("p.muted", { role: "status" }, "Cancelled."));
    if (job.status === "failed") throw new Error(job.error);
    showing.abort();
    showing = new AbortController();
    result = job.result;
    view = resultView(letter, job, bench, AbortSignal.any([signal, showing.signal]));
    fill(output, view.element);
    bench.compare();
    const unseen = output.getBoundingClientRect().top > innerHeight - 100;
    if (unseen && form.contains(document.activeElement))
      output.firstChild.scrollIntoView({ block: "nearest" });
  }

  /** Shows the job whose id `begin` gives. A job that this side was following runs on. */
  async function take(begin, doing) {
    working.abort();
    working = new AbortController();
    const mine = AbortSignal.any([signal, working.signal]);
    fill(problem);
    bar.removeAttribute("value");
    [jobId, stage.textContent, start.ariaDisabled, progress.hidden] = [null, doing, true, false];
    try {
      const id = await begin();
      mine.throwIfAborted();
      memory.job = jobId = id;
      show(await follow(id, mine));
    } catch (error) {
      if (mine.aborted) return;
      fill(problem, notice(error.message));
    }
    if (document.activeElement === cancel) start.focus();
    [start.ariaDisabled, progress.hidden, cancel.hidden] = [false, true, true];
  }

  form.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    if (progress.hidden && bench.windows.valid()) take(submit, "reading the window");
  };

  return {
    letter,
    form,
    output,
    job: () => jobId,
    starting: () => !progress.hidden && !jobId,
    resume: (id) => take(() => id, "fetching the job"),
    result: () => result,
    redraw: () => view?.redraw(),
    rank: (rival, fair) => view?.rank(rival, fair),
  };
}
