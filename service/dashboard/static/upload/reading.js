// The controls that settle how an ambiguous file is read. They become parameters of its type.

import { field, h, select } from "../dom.js";

const HINTS = {
  delimiter: [
    "Separator",
    { comma: "Comma", semicolon: "Semicolon", tab: "Tab", pipe: "Pipe |", space: "Space" },
  ],
  decimal: ["Decimal mark", { point: "Point: 1,234.5", comma: "Comma: 1.234,5" }],
  header: ["Header row", { present: "Has one", absent: "Has none" }],
  dates: [
    "Dates",
    { day_first: "Day first: 31/12", month_first: "Month first: 12/31", unix: "Unix seconds" },
  ],
  charset: [
    "Encoding",
    {
      cp1252: "Western (Windows-1252)",
      cp1250: "Central European (1250)",
      cp1251: "Cyrillic (1251)",
      "utf-16-le": "UTF-16",
      shift_jis: "Japanese (Shift JIS)",
      gb18030: "Chinese (GB 18030)",
    },
  ],
  sheet: ["Sheet"],
};

function hintsOf(type) {
  if (type === "text/csv") return ["delimiter", "decimal", "header", "dates", "charset"];
  if (type.endsWith(".sheet")) return ["sheet", "header", "dates"];
  return /json|arff/.test(type) ? ["dates", "charset"] : ["dates"];
}

export function readingHints(type, onchange) {
  const controls = hintsOf(type).map((name) => {
    const options = HINTS[name][1];
    return options
      ? select([["", "Detect"], ...Object.entries(options)], { name })
      : h("input", { name, placeholder: "The first with a table" });
  });
  const fields = controls.map((control) => field(HINTS[control.name][0], control));
  const element = h(
    "details",
    { onchange },
    h("summary", "How to read it"),
    h("div.hints", fields),
  );
  return {
    element,

    contentType() {
      const given = controls.filter(({ value }) => value);
      return [type, ...given.map((c) => `${c.name}=${encodeURIComponent(c.value)}`)].join("; ");
    },

    /** Opens the controls, and marks those that the user has been asked to set. */
    ask(names) {
      for (const control of controls)
        control.classList.toggle("asked", names.includes(control.name));
      element.open ||= names.length > 0;
    },
  };
}
