// Repeats a request while the tab is visible, and slows down when the request is costly.

import { watched } from "./connection.js";

const PERIOD_MS = 1000;
const REST_PER_WORK = 5;
const LONGEST_REST_MS = 10_000;

/**
 * Runs `step` until `signal` aborts. Each run gets a signal for its requests, and the page says
 * so when one has no answer within `patience`. Returns a function that brings the next run forward.
 */
export function poll(step, signal, patience) {
  const run = watched(step, signal, patience);
  let wake = () => {};
  let hurried = false;
  let before = 0;
  document.addEventListener("visibilitychange", () => wake(), { signal });
  (async () => {
    while (!signal?.aborted) {
      const began = performance.now();
      hurried = false;
      if (!document.hidden) await run().catch((error) => signal?.aborted || reportError(error));
      const work = performance.now() - began;
      const cost = Math.min(work, before); // one slow run alone is only a hiccup
      const rest = Math.min(Math.max(PERIOD_MS - work, REST_PER_WORK * cost), LONGEST_REST_MS);
      before = work;
      await new Promise((resolve) => {
        wake = resolve;
        if (!document.hidden) setTimeout(resolve, hurried ? 0 : rest);
      });
    }
  })();
  return () => {
    hurried = true;
    wake();
  };
}
