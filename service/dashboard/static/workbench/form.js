// Form controls made from the properties of a JSON Schema.

import { field, h, select } from "../dom.js";
import { remembered } from "./memory.js";

/**
 * `read()` gives only what the user has changed, so the server's defaults apply to the rest.
 * What is typed goes in `memory`, and comes back in any later form that has a field of that name.
 */
export function schemaForm(properties, memory) {
  const controls = Object.entries(properties).map(([name, schema]) => ({
    name,
    ...control(name, schema, memory),
  }));
  return {
    elements: controls.map(({ element }) => element),
    changed: () => controls.filter(({ given }) => given()).map(({ name }) => name),
    read: () =>
      Object.fromEntries(
        controls.map((c) => [c.name, c.read()]).filter(([, v]) => v !== undefined),
      ),
  };
}

function control(name, schema, memory) {
  const kind = schema.anyOf?.find(({ type }) => type !== "null") ?? schema;
  const [input, parse] = inputFor(name, kind, schema.default);
  const about = (schema.description ?? "").replaceAll("`", "");
  const element = field(name, remembered(input, memory, name), `${name}: ${about}`);
  element.title = about;
  element.classList.toggle("wide", kind.type === "array");
  const given = () => input.value.trim();
  return { element, given, read: () => (given() ? parse(given()) : undefined) };
}

function inputFor(name, kind, usual) {
  if (kind.enum || kind.type === "boolean") {
    const others = (kind.enum ?? [true, false]).filter((option) => option !== usual);
    const options = [
      ["", String(usual ?? "default")],
      ...others.map((option) => [option, String(option)]),
    ];
    return [select(options), (text) => (kind.enum ? text : text === "true")];
  }
  if (kind.type === "integer" || kind.type === "number") {
    const step = kind.type === "integer" ? 1 : "any";
    const limits = {
      min: kind.minimum ?? kind.exclusiveMinimum,
      max: kind.maximum ?? kind.exclusiveMaximum,
    };
    return [
      h("input", { type: "number", step, placeholder: usual ?? "default", ...limits }),
      Number,
    ];
  }
  if (kind.type === "array") {
    const area = h("textarea", {
      rows: 2,
      required: true,
      placeholder: "One a line, or separated by commas",
    });
    return [area, (text) => (text.startsWith("[") ? JSON.parse(text) : items(text).map(scalar))];
  }
  if (kind.type === "object") {
    const pair = (item) => {
      const [, key, factor] = item.match(/^(.+?)\s*=\s*([^=]+)$/) ?? [];
      if (!key) throw new Error(`${name} takes pairs such as age=2, separated by commas.`);
      return [key, scalar(factor)];
    };
    return [
      h("input", { placeholder: "name=2, …" }),
      (text) => Object.fromEntries(items(text).map(pair)),
    ];
  }
  return [h("input", { placeholder: usual ?? "default" }), String];
}

const items = (text) => text.split(/\s*[,\n]\s*/);
const scalar = (text) => (text && Number.isFinite(Number(text)) ? Number(text) : text || null);
