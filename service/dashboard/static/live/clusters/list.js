// The list of clusters, heaviest first, with a filter for when they are many.

import { arrange, button, card, h } from "../../dom.js";
import { count, plural } from "../../format.js";
import { forgetRefusal, rename, renameOf } from "./renames.js";
import { clusterRow } from "./row.js";
import { centreWriter, traitsOf } from "./wording.js";

const PAGE = 250;
const FILTER_FROM = 12;

/** `tools` go in the card's head, and `controls` under it. */
export function clusterList(tools, controls, onChoose, onRenamed) {
  const total = h("span.muted");
  const filter = h("input", { type: "search", oninput: redraw });
  filter.placeholder = filter.ariaLabel = "Find a cluster";
  const list = h("ol");
  const none = h("p.none");
  const more = button("Show more", () => {
    listed += PAGE;
    redraw();
  });
  const scroller = h("div.scroll", list, none, more);
  let [rows, listed, opened, shown] = [new Map(), PAGE, null, []];

  const actions = {
    choose: onChoose,
    edit(id) {
      forgetRefusal(shown[0], shown[1].model, id);
      redraw();
    },
    rename(id, name) {
      const [stream, { model }] = shown;
      rename(stream, model, id, name, (saved) => (saved ? onRenamed(model, id, name) : redraw()));
    },
  };

  function redraw() {
    show(...shown);
  }

  function show(stream, scene, selected) {
    const { clusters, model, colour, caption, quoting } = scene;
    if (model !== shown[1]?.model) rows.clear();
    shown = [stream, scene, selected];
    const sought = filter.value.trim().toLowerCase();
    const found = clusters.filter((cluster) => matches(cluster, sought) || cluster.id === selected);
    const wanted = found.filter(({ id }, rank) => rank < listed || id === selected);
    if (list.matches(":hover, :focus-within")) {
      const before = new Map([...rows.keys()].map((id, place) => [id, place])); // no row slips away
      wanted.sort((a, b) => (before.get(a.id) ?? rows.size) - (before.get(b.id) ?? rows.size));
    }
    rows = new Map(wanted.map(({ id }) => [id, rows.get(id) ?? clusterRow(id, actions)]));
    const whole = clusters.reduce((sum, { weight }) => sum + weight, 0);
    const centreOf = centreWriter(clusters, stream);
    for (const cluster of wanted) {
      const renaming = renameOf(stream, model, cluster.id);
      const name = renaming && !renaming.refusal ? renaming.name : cluster.name;
      rows.get(cluster.id).update(
        { ...cluster, name },
        {
          stream,
          caption,
          quoting: quoting && (!scene.moment || stream.metric === "cosine"),
          past: !!scene.moment,
          rename: renaming,
          colour: colour(cluster.id),
          share: cluster.weight / whole,
          bar: cluster.weight / clusters[0].weight,
          centre: centreOf(cluster),
          chosen: cluster.id === selected,
          nameable: !scene.cut && !scene.moment,
        },
      );
    }
    arrange(
      list,
      [...rows.values()].map(({ element }) => element),
    );
    const some = sought ? `${count(found.length)} of ` : "";
    total.textContent = some + plural(clusters.length, "cluster");
    filter.hidden = clusters.length < FILTER_FROM && !sought;
    more.hidden = found.length <= listed;
    none.hidden = found.length > 0;
    none.textContent = clusters.length ? "None found." : emptiness(scene);
    if (selected !== opened) {
      forgetRefusal(stream, model, opened);
      opened = selected;
      if (rows.has(selected)) reveal(rows.get(selected).element);
    }
  }

  /** Scrolls the list and not the page, where the plot may just have been clicked. */
  function reveal({ offsetTop, offsetHeight }) {
    const least = offsetTop + offsetHeight - scroller.clientHeight;
    scroller.scrollTop = Math.min(offsetTop, Math.max(scroller.scrollTop, least));
  }

  const element = card("Clusters", [total, tools], h("div.tools", controls, filter), scroller);
  element.classList.add("clusters");
  filter.hidden = more.hidden = true;
  return { element, show };
}

function matches({ id, name, keywords, portrait }, sought) {
  if (!sought || String(id) === sought) return true;
  const traits = traitsOf(portrait).map(({ text }) => text);
  return [name, ...keywords, ...traits, portrait?.typical].some((text) =>
    text?.toLowerCase().includes(sought),
  );
}

const emptiness = ({ ready }) =>
  ready
    ? "No clusters: the points are too scattered."
    : "Warming up. Clusters appear once enough points lie together.";
