// Lines for the user's shell, ready to copy.

import { button, h } from "./dom.js";
import { storedKey } from "./key.js";

/** The curl line that sends a point. It names the key's variable, and never the key. */
export function firstPoint(name) {
  const key = storedKey() ? ' -H "Authorization: Bearer $SHOAL_API_KEY"' : "";
  return command(`curl ${new URL(`v1/streams/${name}/points`, location)}${key} -d '[1.5, 2]'`);
}

/** The line that sends a file which is too large for the page. */
export function sendCommand(name, file) {
  const quoted = `'./${file.name.replaceAll("'", "'\\''")}'`;
  const url = new URL(".", location).href.slice(0, -1);
  return [
    h("p", "This sends a file of any size:"),
    command(`shoal send ${name} ${quoted} --url ${url}`),
  ];
}

export function command(line) {
  const code = h("code", line);
  const copy = button("Copy", async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(line); // absent over plain HTTP, where selecting must do
  });
  return h("div.command", code, copy);
}
