// The line above the live view: that it shows a preview or the past, or that an incident is open.

import { button, h, refill } from "../dom.js";
import { count, instant, moment, plural } from "../format.js";
import { reasonsOf } from "./news/reasons.js";

/** `actions` are `leave()`, `apply()` and `open(incident)`. */
export function banner(actions) {
  const [text, buttons] = [h("span", { role: "status" }), h("span.tools")];
  const element = h("div.banner", { hidden: true }, text, buttons);
  const leave = button("", actions.leave);
  const apply = button("Apply for everyone…", actions.apply, { className: "primary needs-admin" });
  const open = button("Details");

  function say(kind, title, detail, ...offered) {
    refill(text, [title, detail], () => [h("b", title), " ", detail]);
    refill(buttons, [kind, offered.length], () => offered);
    element.className = `banner ${kind}`;
  }

  return {
    element,
    show(stream, { cut, clusters, moment: then, incidents }) {
      const incident = incidents.find(({ to }) => to == null);
      element.hidden = !(cut || then || incident);
      leave.textContent = cut ? "Discard" : "Back to now";
      if (cut) {
        const short =
          clusters.length < cut.n_clusters ? ` (${count(cut.n_clusters)} asked for)` : "";
        const title = `Preview: ${plural(clusters.length, "cluster")}${short}.`;
        say("preview", title, "Only you see this, and it stands still.", leave, apply);
      } else if (then) {
        const detail = `The clusters as they were after ${plural(then.seen, "point")}.`;
        say("past", `${instant(then.time)}.`, detail, leave);
      } else if (incident) {
        const [reason = ""] = reasonsOf(incident.why, stream);
        open.onclick = () => actions.open(incident);
        say("grave", `An incident has been open since ${moment(incident.since)}.`, reason, open);
      }
    },
  };
}
