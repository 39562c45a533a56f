// The demo: a drifting stream that this tab feeds for as long as it is in view.

import { call, get, request, streamPath } from "./api.js";
import { button, h } from "./dom.js";
import { poll } from "./polling.js";
import { freeName } from "./upload/choices.js";

const REMEMBERED = "shoal-demo";
let fed = null;

/** Opens the demo, in a stream of its own, so that no other stream's points are mixed with it. */
export async function startDemo() {
  if (!fed) {
    const [name, { settings, points }] = await Promise.all([
      freeName("demo"),
      get("dashboard/demo"),
    ]);
    const query = new URLSearchParams({ settings: JSON.stringify(settings) });
    await call("POST", `${streamPath(name)}/upload?${query}`, points);
    feed(name, points.length);
  }
  location.hash = `#/${fed}`;
}

/** Goes on after a reload. */
export function resumeDemo() {
  const { name, seen } = JSON.parse(sessionStorage.getItem(REMEMBERED)) ?? {};
  if (name) feed(name, seen);
}

function feed(name, sent) {
  const [path, stopping] = [streamPath(name), new AbortController()];
  const banner = h(
    "div.feeding",
    { role: "status" },
    h("span", "This tab is feeding ", h("a", { href: `#/${name}` }, name)),
    button("Stop", stop),
  );

  function stop() {
    stopping.abort();
    sessionStorage.removeItem(REMEMBERED);
    banner.remove();
    fed = null;
  }

  async function step(limited) {
    sessionStorage.setItem(REMEMBERED, JSON.stringify({ name, seen: sent }));
    const { points } = await get(`dashboard/demo?seen=${sent}`, limited);
    const { seen } = await get(path, limited);
    if (seen < sent) return stop(); // it is another stream of that name
    const { seq, count } = await call("POST", `${path}/points?labels=false`, points, limited);
    sent = seq + count;
    if (seq > 0) return;
    stop(); // it was deleted just now, and these points have made it again
    await request(path, { method: "DELETE" });
  }

  fed = name;
  document.querySelector("aside footer").before(banner);
  const isRefusal = ({ status }) => status >= 400 && status < 429;
  poll((limited) => step(limited).catch((error) => isRefusal(error) && stop()), stopping.signal);
}
