// Says when the server has stopped answering, whether it refuses connections or only hangs.

import { moment } from "./format.js";
import { isAskingForKey } from "./key.js";

const PATIENCE_MS = 6000;
const GIVE_UP_MS = 60_000; // a request that was lost on its way never ends
const SILENT = "The server does not answer.";

const troubles = new Map(); // of each step that is failing: what is wrong, and since when

/** Wraps a step that is repeated. An error with status 0 is shown here, and others pass. */
export function watched(step, signal, patience = PATIENCE_MS) {
  let answered = Date.now();
  const report = (message) => {
    if (message && !signal?.aborted) troubles.set(step, { message, since: answered });
    else troubles.delete(step);
    show();
  };
  signal?.addEventListener("abort", () => report(null));
  return async () => {
    const timer = setInterval(() => isAskingForKey() || report(SILENT), patience);
    const limit = new AbortController();
    const deadline = setTimeout(() => limit.abort(new Error(SILENT)), GIVE_UP_MS);
    try {
      await step(AbortSignal.any([limit.signal, signal ?? limit.signal]));
      answered = Date.now();
      report(null);
    } catch (error) {
      if (error.status !== 0) throw error;
      report(error.message);
    } finally {
      clearInterval(timer);
      clearTimeout(deadline);
    }
  };
}

function show() {
  const banner = document.getElementById("offline");
  const [first] = troubles.values();
  const text = first && `${first.message} This page is as of ${moment(first.since / 1000)}.`;
  if (text && !banner.textContent.startsWith(text)) banner.textContent = `${text} Trying again…`;
  banner.hidden = !first;
}
