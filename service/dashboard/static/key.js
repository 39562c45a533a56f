// The server's key: asked for when it is needed, and kept until the tab closes.

import { dialog, field, h } from "./dom.js";

let asking = null;

export const isAskingForKey = () => asking !== null;
export const storedKey = () => sessionStorage.getItem("shoal-key");

export const forgetKey = () => sessionStorage.removeItem("shoal-key");

/** Resolves once the user has given a key that `accepts`. All callers share one dialog. */
export function askForKey(accepts) {
  asking ??= new Promise((resolve) => {
    const input = h("input", { type: "password", required: true, autocomplete: "off" });
    const where = h(
      "p",
      "Give one that was made for you, or the server's own: ",
      h("code", "SHOAL_API_KEY"),
      " or, if that is not set, what ",
    );
    where.append(h("code", "shoal key"), " prints. This tab keeps it until it closes.");
    const content = [where, field("API key", input)];
    const { element, cancel } = dialog("This server needs a key", content, "Unlock", async () => {
      const key = input.value.trim();
      if (!(await accepts(key))) throw new Error("The server does not accept that key.");
      sessionStorage.setItem("shoal-key", key);
    });
    cancel.remove();
    element.addEventListener("close", () => {
      asking = null;
      resolve(); // after Escape the request fails again, and asks again
    });
  });
  return asking;
}
