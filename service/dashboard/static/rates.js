// How fast points come, from counts that are seen now and then.

import { h } from "./dom.js";
import { compact } from "./format.js";

const SECONDS = 5;

/** `element` shows points a second over the last few seconds, and is empty until that is known. */
export function rateMeter() {
  const element = h("span.rate");
  const counts = []; // oldest first
  return {
    element,
    update(seen) {
      const at = performance.now() / 1000;
      counts.push({ at, seen });
      while (counts.length > 2 && at - counts[1].at >= SECONDS) counts.shift();
      const rate = (seen - counts[0].seen) / (at - counts[0].at);
      if (at - counts[0].at > 0.5) element.textContent = rate > 0 ? `${compact(rate)}/s` : "idle";
      element.classList.toggle("flowing", rate > 0);
    },
  };
}
