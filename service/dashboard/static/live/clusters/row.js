// One cluster in the list: a summary, which opens to its name, its traits and its typical members.

import { button, h, notice, refill } from "../../dom.js";
import { compact, length, percent } from "../../format.js";
import { rowTable } from "../rows.js";
import { traitsOf } from "./wording.js";

const [KEYWORDS, TRAITS] = [4, 3];
const SHORT_CENTRE = 2;

/** `actions` are `choose(id)`, `rename(id, name)` and `edit(id)`, which comes as typing begins. */
export function clusterRow(id, actions) {
  const [title, share, about] = [h("span.title"), h("span.share"), h("span.about")];
  const toggle = button([h("span.id", h("i.swatch"), String(id)), title, share, about], () =>
    actions.choose(id),
  );
  const input = h("input.needs-write", { placeholder: "Add a name", maxLength: 256 });
  input.ariaLabel = `Name of cluster ${id}`;
  input.oninput = () => actions.edit(id);
  input.onchange = () => actions.rename(id, input.value.trim() || null);
  let saved = "";
  input.onkeydown = (event) => {
    if (event.key === "Escape") input.value = saved;
    if (event.key !== "Escape" && event.key !== "Enter") return;
    event.preventDefault();
    toggle.focus();
  };
  const [state, size, traits, members] = [h("div.state"), h("dl"), h("div"), h("div.members")];
  const details = h("div.details", input, size, traits, members);
  const element = h("li", toggle, state, details);

  function open(cluster, { stream, centre, caption, past }) {
    const { portrait, described } = cluster;
    const facts = {
      Weight: compact(cluster.weight),
      Radius: length(cluster.radius, stream),
      Centre: centre.join(" · "),
    };
    refill(size, facts, () =>
      Object.entries(facts).map(([term, text]) => (text ? [h("dt", term), h("dd", text)] : null)),
    );
    const words = (portrait?.words ?? []).map((each) => ({ ...each, text: `“${each.word}”` }));
    const all = [...words, ...traitsOf(portrait)];
    refill(traits, all, () => all.length > 0 && traitTable(all));
    refill(members, [portrait?.members, described, past], () => {
      if (portrait)
        return [
          h("h3", past ? "Points near its centre of then" : "Typical members"),
          rowTable(stream, portrait.members, caption),
        ];
      const none = past ? "None of the points shown is in it." : "None of its points is stored.";
      return h("p.muted", described ? none : "Finding typical members…");
    });
  }

  return {
    element,
    update(cluster, view) {
      const { name } = cluster;
      const [[, heading], ...lines] = summary(cluster, view);
      element.style.setProperty("--colour", view.colour);
      element.style.setProperty("--share", view.bar);
      title.textContent = heading;
      title.classList.toggle("named", name != null);
      share.textContent = percent(view.share);

      refill(about, lines, () => lines.map(([tag, text]) => h(tag, text)));
      const { waiting, refusal } = view.rename ?? {};
      refill(state, [waiting, refusal], () => [
        waiting &&
          h("p.waiting", { role: "status" }, "Not saved yet. It will be when the server answers."),
        refusal && notice(`The name was not saved. ${refusal}`),
      ]);
      toggle.ariaExpanded = view.chosen;
      details.hidden = !view.chosen;
      input.hidden = !view.nameable;
      saved = name ?? "";
      if (document.activeElement !== input) input.value = saved;
      if (view.chosen) open(cluster, view);
      else for (const part of [traits, members]) refill(part, null, () => null);
    },
  };
}

/** Lines of `[tag, text]`, of which the first is the title. */
function summary({ id, name, keywords, portrait }, { stream, centre, quoting }) {
  const words = keywords.slice(0, KEYWORDS).join(", ");
  const heads = [name, words.toLowerCase() !== name?.toLowerCase() && words];
  const isNew = (text) => !keywords.some((word) => text === word || text.endsWith(`: ${word}`));
  const placed = centre.length <= (portrait?.features.length ? SHORT_CENTRE : 2 * SHORT_CENTRE);
  // Where the centre is spelt out, ranges of the same features would say it twice.
  const twice = ({ feature }) => placed && centre.length && stream.features.includes(feature);
  const told = traitsOf(portrait)
    .filter((trait) => !twice(trait) && isNew(trait.text))
    .slice(0, TRAITS);
  const typical = quoting && portrait?.typical;
  const quoted = typical && isNew(typical) && !told.some(({ text }) => text.endsWith(typical));
  const lines = [
    ...heads,
    placed && centre.join(" · "),
    ...told.map(({ text, feature, share }) =>
      feature || share > 0.9 ? text : `${text} (${percent(share)})`,
    ),
  ]
    .filter(Boolean)
    .map((text) => ["span", text]);
  if (!lines.length) lines.push(["span", `Cluster ${id}`]);
  return quoted ? [...lines, ["q", typical]] : lines;
}

function traitTable(traits) {
  const head = h("tr", h("th", "Sets it apart"), h("th.number", "In it"), h("th.number", "Others"));
  const rows = traits.map(({ text, share, others }) =>
    h("tr", h("td", text), h("td.number", percent(share)), h("td.number", percent(others))),
  );
  return h("table.traits", h("thead", head), h("tbody", rows));
}
