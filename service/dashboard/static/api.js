// Requests to the server. Paths are relative, so the page also works under a proxy's prefix.

import { askForKey, storedKey } from "./key.js";

/** A refusal with the server's `code`, or no answer at all, with status 0. */
export class Problem extends Error {
  constructor(status, { code, detail }) {
    super(detail);
    Object.assign(this, { status, code });
  }
}

export const streamPath = (name) => `v1/streams/${encodeURIComponent(name)}`;
export const drawingPath = (name) => `dashboard/streams/${encodeURIComponent(name)}`;

export async function request(path, options = {}) {
  for (;;) {
    const key = storedKey();
    const response = await send(path, options, key);
    if (response.ok) return response;
    if (response.status !== 401) {
      const fallback = { detail: `The server answered with status ${response.status}.` };
      throw new Problem(response.status, await response.json().catch(() => fallback));
    }
    if (key === storedKey()) await askForKey(accepts);
  }
}

export const get = async (path, signal) => jsonOf(await request(path, { signal }));

export async function call(method, path, value, signal) {
  return jsonOf(await request(path, { method, body: JSON.stringify(value), signal }));
}

/** An integer that a number would round, such as a long id, stays as its digits. */
async function jsonOf(response) {
  const text = await response.text().catch(unreachable);
  const exactly = (_, value, { source } = {}) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value;
  return JSON.parse(text, /[:,[]-?\d{16,}[,\]}]/.test(text) ? exactly : undefined);
}

const accepts = async (key) => (await send("v1/streams", {}, key)).status !== 401;

/** A header holds bytes, and the server compares them with the key's UTF-8. */
export const bearer = (key) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;

async function send(path, options, key) {
  const headers = { ...options.headers };
  if (key) headers.Authorization = bearer(key);
  return fetch(path, { ...options, headers, cache: "no-store" }).catch(unreachable);
}

function unreachable(error) {
  if (error.name === "AbortError") throw error;
  throw new Problem(0, { code: "unreachable", detail: "The server does not answer." });
}
