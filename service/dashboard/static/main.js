// The page's frame and its addresses: #/ adds data, #/NAME is live, #/NAME/workbench runs jobs.

import { resumeDemo } from "./demo.js";
import { fill, h } from "./dom.js";
import { learnRole, mayWrite } from "./role.js";
import { streamList } from "./stream-list.js";
import { streamPage } from "./stream-page.js";
import { isDark, toggleTheme } from "./theme.js";
import { acceptDrops } from "./upload.js";
import { welcome } from "./welcome.js";

const main = document.querySelector("main");
const themeButton = document.getElementById("theme");
let shown = null;

/** Mail and chat programs write the : and @ of a link as %3A and %40. */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

const readersWelcome = () =>
  h(
    "section.card.blank",
    h("h2", "Choose a stream"),
    h("p.muted", "This key only reads, so it cannot add data."),
  );

function route() {
  const [, name = "", tab] = location.hash.split("/").map(decoded);
  if (shown?.name !== name) {
    shown?.leaving.abort();
    const leaving = new AbortController();
    const page = name
      ? streamPage(name, leaving.signal)
      : { element: mayWrite() ? welcome() : readersWelcome() };
    shown = { name, leaving, page };
    fill(main, page.element);
    document.title = name ? `${name} · Shoal` : "Shoal";
    list.select(name);
  }
  shown.page.open?.(tab);
}

// Until the user goes somewhere, the page opens the first stream that there is.
const list = streamList(document.getElementById("streams"), async (streams, signal) => {
  await learnRole(signal);
  if (!location.hash && streams.length) location.replace(`#/${streams[0].name}`);
  else if (!shown) route();
});

const nameTheme = () => (themeButton.textContent = isDark() ? "Light" : "Dark");
themeButton.onclick = toggleTheme;
document.getElementById("skip").onclick = () => main.focus();
addEventListener("themechange", nameTheme);
addEventListener("hashchange", route);
nameTheme();
acceptDrops();
resumeDemo();
