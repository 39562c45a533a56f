// The Add data dialog: previews a file under the user's choices, and then makes it a stream.

import { streamPath } from "../api.js";
import { sendCommand } from "../commands.js";
import { button, fill, h, notice } from "../dom.js";
import { count, percent, plural } from "../format.js";
import { freeName, streamChoices } from "./choices.js";
import { columnTable } from "./columns.js";
import { readingHints } from "./reading.js";
import { postFile } from "./transfer.js";
import { hintsFor, reworded } from "./wording.js";

export function addData(file, type, suggested) {
  const choices = streamChoices(suggested, look);
  const columns = columnTable(look);
  const reading = readingHints(type, () => {
    columns.reset(); // the columns may now be others
    columns.element.hidden = true;
    look();
  });
  const [facts, findings, problem] = [h("p.facts"), h("div"), h("div")];
  const [bar, stage] = [h("progress", { ariaLabel: "Progress" }), h("span", { role: "status" })];
  const progress = h("div.working", bar, stage);
  const confirm = h("button.primary", "Cluster");
  const cancel = button("Cancel", () => element.close());
  const controls = h("fieldset", choices.element, findings, reading.element, columns.element);
  const form = h(
    "form",
    h("header", h("h2", file.name), facts),
    h("div.body", controls),
    problem,
    h("footer", progress, cancel, confirm),
  );
  const element = h("dialog.add-data", { ariaLabel: `Add ${file.name}` }, form);
  let [transfer, looking, preview] = [new AbortController(), null, null];

  /** Sends the file with the present choices. Only one transfer runs at a time. */
  async function post(path, query, sending, sent) {
    transfer.abort();
    const { signal } = (transfer = new AbortController());
    const told = (share) => {
      if (share < 1) bar.value = share;
      else bar.removeAttribute("value");
      stage.textContent = share < 1 ? `${sending} ${percent(share)}` : sent;
    };
    try {
      const chosen = choices.settings();
      const settings = JSON.stringify({ ...chosen, ...columns.settings(chosen.by) });
      const url = `${path}?${new URLSearchParams({ settings, ...query })}`;
      fill(problem);
      told(0);
      progress.hidden = false;
      return await postFile(url, file, reading.contentType(), signal, told);
    } finally {
      if (!signal.aborted) progress.hidden = true;
    }
  }

  function look() {
    looking = post("v1/preview", {}, "Reading", "Reading…").then(show, (error) => {
      if (error.name === "AbortError") return;
      preview = null;
      fill(facts);
      fill(findings);
      confirm.textContent = isPassing(error) ? "Try again" : "Cluster";
      confirm.disabled = !isPassing(error);
      complain(error);
    });
    confirm.disabled = false;
  }

  function show(answer) {
    preview = answer;
    const { rows, bad, bad_rows: badRows, features, filled } = preview;
    const found = [
      plural(rows, "row"),
      features.length ? plural(features.length, "feature") : "no numeric feature",
      filled && `${plural(filled, "blank cell")} to fill from similar rows`,
    ];
    fill(
      facts,
      found.filter(Boolean).map((fact) => h("span", fact)),
    );
    fill(findings, bad > 0 && badRowList(preview), !features.length && h("p.caution", NO_FEATURES));
    choices.show(preview);
    columns.show(preview);
    reading.ask([...badRows, ...preview.columns].flatMap(({ reason }) => hintsFor(reason)));
    confirm.textContent = bad && bad < rows ? `Skip ${plural(bad, "row")} and cluster` : "Cluster";
    confirm.disabled = bad === rows;
  }

  function complain(error) {
    const { value: name } = choices.name;
    if (error.code === "stream_exists") {
      const link = h("a", { href: `#/${name}`, onclick: () => element.close() }, "open that one");
      choices.name.focus();
      return fill(
        problem,
        notice(`There is already a stream ${name}. Use another name, or `, link, "."),
      );
    }
    reading.ask(hintsFor(error.message));
    fill(problem, notice(reworded(error.message)), error.status === 413 && sendCommand(name, file));
  }

  async function create() {
    const { value: name } = choices.name;
    const query = { bad_rows: preview.bad ? "skip" : "error" };
    controls.disabled = confirm.disabled = true;
    try {
      await post(`${streamPath(name)}/upload`, query, "Sending", "Clustering…");
      element.close();
      location.hash = `#/${name}`;
    } catch (error) {
      controls.disabled = confirm.disabled = false;
      confirm.focus();
      if (error.name !== "AbortError") complain(error);
    }
  }

  form.onsubmit = async (event) => {
    event.preventDefault();
    const agreed = preview?.bad ?? 0; // no row is skipped unannounced
    await started;
    if (!preview && progress.hidden) return look();
    const awaited = looking;
    await awaited;
    const settled = element.open && awaited === looking && !controls.disabled;
    if (settled && preview && preview.bad <= agreed) create();
  };
  element.onclose = () => {
    transfer.abort();
    element.remove();
  };
  document.body.append(element);
  element.showModal();

  // This request also asks for the key, if there is one, before the file is sent.
  const started = freeName(suggested)
    .catch(() => suggested) // the preview will say what is wrong
    .then((free) => {
      if (choices.name.value === suggested) choices.name.value = free;
      if (element.open) look();
    });
}

const NO_FEATURES =
  "With no feature there are no live clusters. The workbench can still cluster the attributes.";

const isPassing = ({ status }) => status === 0 || status === 408 || status === 429 || status >= 500;

function badRowList({ rows, bad, bad_rows: listed }) {
  const what =
    bad === rows ? "No row can be read" : `${count(bad)} of the ${count(rows)} rows cannot be read`;
  const items = listed.map(({ row, sheet_row: sheetRow, reason }) =>
    h(
      "li",
      h("b", `Row ${count(sheetRow ?? row + 1)}`),
      h("span", reworded(reason.replace(/^Row .*?: /, ""))),
    ),
  );
  const more = bad > listed.length && h("li", `and ${count(bad - listed.length)} more`);
  return h(
    "section.caution",
    { ariaLabel: "Bad rows" },
    h("h3", what),
    h("ul.scroll", { tabIndex: 0 }, items, more),
  );
}
