// The options that every algorithm takes: which fields, how they are measured, and the seed.

import { h } from "../dom.js";
import { schemaForm } from "./form.js";

const LISTED_FIELDS = 60;

/** `options` are the properties of a job's schema. Those that do not apply are left out. */
export function optionsForm(options, algorithm, { features, attributes, roles }, memory) {
  const { metric, p, scale, feature_weights, reduce, seed, label, tendency } = options;
  const metrics = algorithm.metrics.filter((name) => name !== "precomputed");
  const measured = algorithm.name !== "denstream"; // it uses the stream's own model as it is
  const classes = [roles.label, ...attributes].filter(Boolean);
  const form = schemaForm(
    {
      ...(measured && {
        metric: { enum: metrics, description: metric.description },
        ...(metrics.includes("minkowski") && { p }),
        scale: { ...scale, default: undefined },
        feature_weights,
      }),
      ...(algorithm.reduce && { reduce }),
      ...(classes.length && {
        label: { enum: classes, default: roles.label, description: label.description },
      }),
      seed,
      tendency,
    },
    memory,
  );
  const names = [...features, ...(algorithm.data.includes("nominal") ? attributes : [])];
  const listed = measured && names.length > 1 && names.length <= LISTED_FIELDS;
  const checkbox = (key, usual, value) =>
    h("input", {
      type: "checkbox",
      value,
      checked: memory[key] ?? usual,
      oninput: ({ target }) => (memory[key] = target.checked),
    });
  const boxes = listed ? names.map((name) => checkbox(`feature ${name}`, true, name)) : [];
  const unweighted = roles.weight && checkbox("unweighted", false);
  if (unweighted && !algorithm.weights) unweighted.checked = unweighted.disabled = true;
  return {
    elements: [
      form.elements,
      listed &&
        h(
          "fieldset.wide",
          h("legend", "features"),
          boxes.map((box) => h("label.check", box, box.value)),
        ),
      unweighted && h("label.check.wide", unweighted, `Ignore the weights in ${roles.weight}`),
    ],
    changed: () =>
      [
        ...form.changed(),
        boxes.some((box) => !box.checked) && "features",
        unweighted?.checked && "no weights",
      ].filter(Boolean),
    read() {
      const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
      if (listed && !ticked.length) throw new Error("Tick at least one feature.");
      return {
        ...form.read(),
        ...(ticked.length < boxes.length && { features: ticked }),
        ...(unweighted?.checked && { weight: null }),
      };
    },
  };
}
