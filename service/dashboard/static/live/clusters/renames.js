// Names on their way to the server. One that cannot be delivered waits here, and is sent again.

import { call, drawingPath, get, streamPath } from "../../api.js";

const RETRY_MS = 1000;
const TIMEOUT_MS = 15_000;

const renames = new Map(); // each has `name`, and `waiting` or `refusal` once it has failed
const keyOf = ({ incarnation }, model, id) => `${incarnation}/${model}/${id}`;

export const renameOf = (stream, model, id) => renames.get(keyOf(stream, model, id));

export function forgetRefusal(stream, model, id) {
  if (renameOf(stream, model, id)?.refusal) renames.delete(keyOf(stream, model, id));
}

/** Calls `onChange(saved)` at each turn. It goes on when the user moves to another stream. */
export async function rename(stream, model, id, name, onChange) {
  const [key, mine] = [keyOf(stream, model, id), { name }];
  const earlier = renames.get(key);
  renames.set(key, mine);
  onChange(false);
  await (mine.sending = earlier?.sending?.catch(() => {})); // or it could overtake this one
  while (renames.get(key) === mine) {
    try {
      await (mine.sending = send(stream, model, id, name));
      if (renames.get(key) === mine) renames.delete(key);
      return onChange(true);
    } catch ({ status, message }) {
      mine.waiting = status === 0 || status === 429 || status >= 502;
      if (!mine.waiting) mine.refusal = message;
      onChange(false);
      if (!mine.waiting) return;
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

async function send(stream, model, id, name) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const { incarnation } = await get(`${drawingPath(stream.name)}/revision`, signal);
  if (incarnation !== stream.incarnation) throw new Error("The stream has been made anew.");
  await call("PATCH", `${streamPath(stream.name)}/clusters/${id}?model=${model}`, { name }, signal);
}

addEventListener("beforeunload", (event) => {
  if ([...renames.values()].some(({ refusal }) => !refusal)) event.preventDefault();
});
