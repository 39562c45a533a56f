// Sends a file. Unlike fetch, XMLHttpRequest tells how much of it has gone.

import { bearer, Problem } from "../api.js";
import { storedKey } from "../key.js";

/** Resolves to the answer. Aborting `signal` closes the connection, so the server stops too. */
export function postFile(path, file, type, signal, onprogress) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const sending = new XMLHttpRequest();
    sending.open("POST", path);
    sending.responseType = "json";
    sending.setRequestHeader("Content-Type", type);
    if (storedKey()) sending.setRequestHeader("Authorization", bearer(storedKey()));
    sending.upload.onprogress = ({ loaded, total }) => onprogress(loaded / total);
    sending.onload = () => {
      const { status, response } = sending;
      const fallback = { detail: `The server answered with status ${status}.` };
      if (status < 300 && response) resolve(response);
      else reject(new Problem(status, response?.detail ? response : fallback));
    };
    sending.onerror = () => {
      const detail = "The connection broke off, or the file has changed since it was chosen.";
      reject(new Problem(0, { code: "unreachable", detail }));
    };
    sending.onabort = () => reject(signal.reason);
    signal.addEventListener("abort", () => sending.abort());
    sending.send(file);
  });
}
