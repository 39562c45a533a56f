// The server's open jobs, which any new one waits behind, and this stream's recent ones.

import { call, get } from "../api.js";
import { arrange, button, fill, h, notice } from "../dom.js";
import { count, moment, number, percent } from "../format.js";

const RECENT = 10;

export const streamJobs = async (name, limit, signal) =>
  (await get(`v1/jobs?stream=${encodeURIComponent(name)}&limit=${limit}`, signal)).jobs;

/** `runs` are the sides, which can each follow a job. */
export function jobList(name, runs) {
  const [summary, list, problem] = [h("span.muted"), h("ul"), h("div")];
  const element = h(
    "details.card.jobs",
    { ariaLabel: "Jobs" },
    h("summary", h("h2", "Jobs"), summary),
    list,
    problem,
  );
  let rows = new Map();

  function row({ id, algorithm, stream, created }) {
    const [state, bar] = [h("span.state"), h("progress", { ariaLabel: "Progress" })];
    const cancel = button("Cancel", async () => {
      fill(problem);
      await call("DELETE", `v1/jobs/${id}`).then(update, (e) => fill(problem, notice(e.message)));
    });
    const sides = stream === name ? runs : [];
    const shows = sides.map((run) => button(`Show in ${run.letter}`, () => run.resume(id)));
    const place =
      stream === null ? "sent with its points" : h("a", { href: `#/${stream}/workbench` }, stream);
    const title = h(
      "span.what",
      h("b", algorithm),
      h("time", moment(created)),
      stream !== name && h("small", place),
    );

    function update(job) {
      state.textContent = stateOf(job);
      state.title = job.error ?? "";
      bar.value = job.progress ?? 0;
      bar.hidden = job.status !== "running";
      cancel.hidden = Boolean(job.finished);
      cancel.classList.toggle("needs-write", !sides.some((run) => run.job() === id));
      shows.forEach((show, i) => {
        show.hidden = job.finished && job.status !== "done";
        show.disabled = sides[i].job() === id;
      });
    }
    return { element: h("li", title, state, bar, h("span.group", shows, cancel)), update };
  }

  return {
    element,
    async update(signal) {
      const [own, { jobs: open }] = await Promise.all([
        streamJobs(name, RECENT, signal),
        get("v1/jobs?limit=0", signal),
      ]);
      const jobs = [
        ...open,
        ...own.filter((job) => job.finished && !open.some(({ id }) => id === job.id)),
      ];
      const isUnwatched = ({ id }) => !runs.some((run) => run.job() === id || run.starting());
      element.open ||= open.some((job) => !rows.has(job.id) && isUnwatched(job));
      rows = new Map(jobs.map((job) => [job.id, rows.get(job.id) ?? row(job)]));
      for (const job of jobs) rows.get(job.id).update(job);
      arrange(
        list,
        [...rows.values()].map(({ element }) => element),
      );
      const groups = Map.groupBy(jobs, ({ status, finished }) => (finished ? "recent" : status));
      summary.textContent = [...groups]
        .map(([status, { length }]) => `${count(length)} ${status}`)
        .join(" · ");
      summary.textContent ||= "none yet";
    },
  };
}

function stateOf({ status, stage, progress, created, finished, error }) {
  if (status === "running") return `${stage}, ${percent(progress)}`;
  if (status === "done") return `done in ${number(finished - created, 2)} s`;
  return status === "failed" ? `failed: ${error}` : (stage ?? status);
}
