// The file's columns, each with a few of its values and a role that the user can change.

import { button, fill, h, select, table } from "../dom.js";
import { count } from "../format.js";
import { reworded } from "./wording.js";

const ROLES = {
  feature: "Feature",
  attribute: "Attribute",
  id: "Id",
  time: "Time",
  label: "True class",
  weight: "Weight",
};
const RUN = 8; // so many numbered columns in a row, as of an embedding, are listed as one
const LISTED = 300;

export function columnTable(onchange) {
  const body = h("div");
  const undo = button("Undo my changes", () => (reset(), onchange()), { className: "quiet" });
  const about = h("small", "Clusters are made from the features. Attributes are only kept.");
  const element = h(
    "section.columns",
    { hidden: true },
    h("header", h("h3", "Columns"), about, undo),
    body,
  );
  let [roles, automatic, special] = [new Map(), new Map(), null];

  function reset() {
    special = null;
    undo.hidden = true;
  }

  /** Only one column can be the id, the time, the class or the weight. */
  function assign(names, role) {
    special ??= {};
    const isSpecial = (role) => role !== "feature" && role !== "attribute";
    for (const [name, held] of roles) {
      if (isSpecial(role) && held === role) roles.set(name, "attribute");
      if (isSpecial(held) && names.includes(name)) special[held] = null;
    }
    for (const name of names) roles.set(name, role);
    if (isSpecial(role)) special[role] = names[0];
    undo.hidden = false;
    onchange();
  }

  function row(run, columns, alone) {
    const [{ name, kind, examples }, names] = [run[0], run.map((field) => field.name)];
    const title = run.length > 1 ? `${name} … ${names.at(-1)}` : name;
    const heading = h(
      "td.name",
      title,
      run.length > 1 && h("small", ` ${count(run.length)} columns`),
    );
    const values = examples.join(" · ") + (kind === "vector" ? ", …" : "");
    if (!columns.has(name))
      return [heading, h("td.values", values), "", h("td.why", "It is empty")];
    const { role, reason } = columns.get(name);
    const fits = (other) =>
      other === role ||
      other === "attribute" ||
      (other === "feature"
        ? kind === "number" || kind === "vector"
        : run.length === 1 && kind !== "vector" && (other !== "weight" || kind === "number"));
    const menu = select(
      Object.entries(ROLES).filter(([other]) => fits(other)),
      {
        value: role,
        name,
        className: role,
        ariaLabel: `Use ${title} as`,
        disabled: alone,
        onchange: () => assign(names, menu.value),
      },
    );
    const first = automatic.get(name);
    const why = reworded(first?.role === role ? first.reason : reason);
    return [heading, h("td.values", { title: values }, values), menu, h("td.why", why)];
  }

  reset();
  return {
    element,
    reset,

    /** Nothing until the user changes a role. From then on the features stay as they are listed. */
    settings(by) {
      if (!special) return {};
      const features = [...roles.keys()].filter(
        (name) => roles.get(name) === "feature" && name !== by,
      );
      const needed = [...automatic.values()].some(({ role }) => role === "feature");
      if (needed && !features.length) throw new Error("Use at least one column as a feature.");
      return { columns: special, features: features.length ? features : undefined };
    },

    show(preview) {
      const columns = new Map(preview.columns.map((column) => [column.name, column]));
      for (const name of preview.features)
        // a headerless table is one field, x, of x0, x1...
        if (!columns.has(name) && columns.has("x")) columns.set(name, columns.get("x"));
      if (!special) automatic = columns;
      const fields = preview.fields.filter(
        ({ name, kind }) => columns.has(name) || kind === "blank",
      );
      roles = new Map(fields.map(({ name }) => [name, columns.get(name)?.role ?? "attribute"]));
      const focused = body.contains(document.activeElement) && document.activeElement.name;
      const runs = runsOf(fields, roles);
      const rows = runs.slice(0, LISTED).map((run) => row(run, columns, fields.length === 1));
      const more = runs.length > LISTED && h("p.note", `and ${count(runs.length - LISTED)} more`);
      fill(body, table(["Column", "First values", "Use as", "Why"], rows), more);
      [...body.querySelectorAll("select")]
        .find(({ name }) => name === focused)
        ?.focus({ preventScroll: true });
      element.hidden = false;
    },
  };
}

/** The fields in groups: most alone, but emb_0, emb_1 and so on together. */
function runsOf(fields, roles) {
  const family = ({ name }) => /\d$/.test(name) && `${roles.get(name)} ${name.replace(/\d+$/, "")}`;
  const runs = [];
  for (const field of fields) {
    if (family(field) && runs.length && family(field) === family(runs.at(-1)[0]))
      runs.at(-1).push(field);
    else runs.push([field]);
  }
  return runs.flatMap((run) => (run.length >= RUN ? [run] : run.map((field) => [field])));
}
