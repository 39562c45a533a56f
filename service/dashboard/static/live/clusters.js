// The table of clusters, heaviest first. A name is edited in place; a chosen row lists members.

import { call, get, streamPath } from "../api.js";
import { colourOf, swatch } from "../colours.js";
import { arrange, button, card, fill, h, notice } from "../dom.js";
import { compact, count, length, number, percent, plural } from "../format.js";
import { rowTable } from "./rows.js";

const PAGE = 50;
const MEMBERS = 5;
const SCANNED_POINTS = 50_000;
const SCANNED_VALUES = 4_000_000;

export function clusterTable(signal, onChoose, onRenamed) {
  const total = h("span.muted");
  const problem = h("div");
  const body = h("tbody");
  const none = h("p.none");
  const members = h("td", { colSpan: 3 });
  const membersRow = h("tr.members", members);
  const head = h(
    "thead",
    h("tr", h("th", "Cluster"), h("th.number", "Weight"), h("th.number", "Radius")),
  );
  const more = button("Show more", () => {
    listed += 4 * PAGE;
    show(...shown);
  });
  const scroller = h("div.scroll", h("table", head, body), none, more);
  let [rows, listed, opened, shown] = [new Map(), PAGE, null, []];

  async function rename(id, name) {
    const [stream, { model }] = shown;
    try {
      await call("PATCH", `${streamPath(stream.name)}/clusters/${id}?model=${model}`, { name });
      fill(problem);
    } catch (error) {
      fill(problem, notice(error.message));
    }
    onRenamed();
  }

  async function open(stream, model, id) {
    fill(members, h("p.muted", "Finding typical members…"));
    const last = Math.min(SCANNED_POINTS, Math.floor(SCANNED_VALUES / stream.features.length));
    const query = new URLSearchParams({
      model,
      last,
      cluster: id,
      order: "central",
      limit: MEMBERS,
    });
    const found = await get(`${streamPath(stream.name)}/points?${query}`, signal).then(
      ({ points }) =>
        points.length
          ? rowTable(stream, points)
          : h("p.muted", `None of the last ${count(last)} points is in this cluster.`),
      (error) => notice(error.message),
    );
    if (opened !== id) return;
    fill(members, found);
    const top = rows.get(id).element.offsetTop - head.offsetHeight;
    const bottom = membersRow.offsetTop + membersRow.offsetHeight - scroller.clientHeight;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, bottom));
  }

  function show(stream, scene, selected) {
    const { clusters, model } = scene;
    if (model !== shown[1]?.model) rows.clear();
    shown = [stream, scene, selected];
    const wanted = clusters.filter(({ id }, rank) => rank < listed || id === selected);
    if (body.matches(":hover, :focus-within")) {
      const before = new Map([...rows.keys()].map((id, place) => [id, place])); // no row slips away
      wanted.sort((a, b) => (before.get(a.id) ?? rows.size) - (before.get(b.id) ?? rows.size));
    }
    rows = new Map(wanted.map(({ id }) => [id, rows.get(id) ?? row(id, onChoose, rename)]));
    const whole = clusters.reduce((sum, { weight }) => sum + weight, 0);
    for (const cluster of wanted) {
      const caption = scene.points.caption?.[cluster.typical];
      rows.get(cluster.id).update(cluster, {
        share: cluster.weight / whole,
        bar: cluster.weight / clusters[0].weight,
        about: (scene.prose && caption) || centre(cluster, stream) || (caption ?? ""),
        radius: length(cluster.radius, stream.metric),
        chosen: cluster.id === selected,
      });
    }
    arrange(
      body,
      [...rows].flatMap(([id, { element }]) => (id === selected ? [element, membersRow] : element)),
    );
    total.textContent = plural(clusters.length, "cluster");
    more.hidden = clusters.length <= listed;
    none.hidden = clusters.length > 0;
    none.textContent = scene.ready
      ? "No clusters at present: the points are too scattered."
      : "Warming up. Clusters appear once enough points lie together.";
    if (selected !== opened) {
      opened = selected;
      if (selected !== null) open(stream, model, selected);
    }
  }

  const element = card("Clusters", total, problem, scroller);
  element.classList.add("clusters");
  return { element, show };
}

function centre({ values }, { features }) {
  if (features.length > values.length) return "";
  return values.map((v, i) => `${features[i]}: ${number(v, 5)}`).join(" · ");
}

function row(id, onChoose, rename) {
  const toggle = button([swatch(id), String(id)], null, { ariaLabel: `Members of cluster ${id}` });
  const name = h("input", { placeholder: "Add a name", maxLength: 256, title: "Rename" });
  name.ariaLabel = `Name of cluster ${id}`;
  name.onchange = () => rename(id, name.value.trim() || null);
  let saved = "";
  name.onkeydown = (event) => {
    if (event.key === "Escape") name.value = saved;
    if (event.key !== "Escape" && event.key !== "Enter") return;
    event.preventDefault();
    toggle.focus();
  };
  const [about, weight, radius] = [h("small.about"), h("span"), h("td.number")];
  const bar = h("i.bar", { "--colour": colourOf(id) });
  const element = h(
    "tr",
    { onclick: (event) => event.target !== name && onChoose(id) },
    h("td", h("div.identity", toggle, name), about),
    h("td.number", weight, bar),
    radius,
  );
  return {
    element,
    update(cluster, view) {
      saved = cluster.name ?? "";
      if (document.activeElement !== name) name.value = saved;
      about.textContent = about.title = view.about;
      fill(weight, compact(cluster.weight), h("small", ` ${percent(view.share)}`));
      bar.style.setProperty("--share", view.bar);
      radius.textContent = view.radius;
      toggle.ariaExpanded = view.chosen;
      element.classList.toggle("chosen", view.chosen);
    },
  };
}
