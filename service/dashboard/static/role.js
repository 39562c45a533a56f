// What the key may do. Styles hide `.needs-write` and `.needs-admin` from a key that may not.

import { get } from "./api.js";
import { forgetKey, storedKey } from "./key.js";

const page = document.documentElement;
const change = document.getElementById("key");
let known; // the key whose role the page has

export const mayWrite = () => page.dataset.role !== "read";

export async function learnRole(signal) {
  if (known === storedKey()) return;
  const { role } = await get("dashboard/role", signal);
  [page.dataset.role, known] = [role, storedKey()];
  change.textContent = `Change the ${role} key`;
  change.hidden = role === "admin";
}

change.onclick = () => {
  forgetKey();
  location.reload();
};
