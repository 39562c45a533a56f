// The live view's menus: the model, how many points, the axes, the caption, and what else is drawn.

import { axesPicker } from "../charts/axes.js";
import { button, field, fill, h, refill, select } from "../dom.js";
import { count } from "../format.js";

const SPANS = [500, 2000, 5000, 20_000, 100_000];

/** `refetch` follows a choice that the server must know of, and `redraw` any other. */
export function viewControls(stream, signal, refetch, redraw) {
  const axes = axesPicker(stream, refetch, true);
  const model = select([], { ariaLabel: "Model", hidden: true });
  const spans = SPANS.map((n) => [n, `Last ${count(n)} points`]);
  const span = select(spans, { value: firstSpan(stream), onchange: refetch });
  const micro = h("input", { type: "checkbox", onchange: redraw });
  const microLabel = h("label.check", micro, "Micro-clusters");

  const remembered = `shoal-caption:${stream.name}`;
  let chosen = localStorage.getItem(remembered);
  const caption = select([]);
  caption.onchange = () => {
    chosen = caption.selectedIndex ? caption.value : null;
    if (chosen === null) localStorage.removeItem(remembered);
    else localStorage.setItem(remembered, chosen);
    refetch();
  };
  const captionField = field("Caption", caption, "The text shown for a point");

  const panel = h("div.panel", field("Points shown", span), captionField, microLabel);
  const options = h("details.menu", h("summary.button", "Options"), panel);
  options.addEventListener("keydown", ({ key }) => key === "Escape" && (options.open = false));
  addEventListener(
    "pointerdown",
    ({ target }) => options.contains(target) || (options.open = false),
    { signal },
  );
  options.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget && !options.contains(relatedTarget)) options.open = false;
  });

  let paused = false;
  const pause = button("Pause", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume" : "Pause";
  });

  const captionsOf = ({ attributes, roles }) =>
    [roles.id, roles.label, ...attributes].filter(Boolean);

  return {
    axes,
    model,
    element: h("div.tools", axes.element, options, pause),
    paused: () => paused,
    micro: () => micro.checked,
    view: (latest) => ({
      model: model.value || undefined, // the first scene brings the menu
      last: Number(span.value),
      caption: captionsOf(latest).includes(chosen) ? chosen : null,
    }),
    show(latest, scene) {
      if (!model.length)
        fill(
          model,
          scene.models.map(([id, title]) => new Option(title, id)),
        );
      model.hidden = false;
      microLabel.hidden = !scene.micro;
      pause.hidden = !!(scene.cut || scene.moment);
      const names = [...new Set(captionsOf(latest))];
      const automatic = names.includes(chosen) || !scene.caption ? "" : ` (${scene.caption})`;
      refill(caption, [names, automatic], () => [
        new Option(`Automatic${automatic}`),
        names.map((name) => new Option(name, name, false, name === chosen)),
      ]);
      captionField.hidden = !names.length;
    },
  };
}

/** About as many points as the model remembers, so that few of them belong to the past. */
function firstSpan({ settings: { half_life: halfLife } }) {
  if (typeof halfLife === "string") return 2000;
  return SPANS.slice(0, -1).find((n) => n >= (halfLife ?? Infinity)) ?? SPANS.at(-2);
}
