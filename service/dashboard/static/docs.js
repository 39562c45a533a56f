// The API's page: Swagger UI, signed in with the same key as the dashboard.

import { get, request } from "./api.js";
import { notice } from "./dom.js";
import { storedKey } from "./key.js";
import { isDark } from "./theme.js";

document.documentElement.classList.toggle("dark-mode", isDark());
const root = document.getElementById("api");
try {
  const spec = await get("openapi.json");
  const page = SwaggerUIBundle({
    domNode: root,
    spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
    deepLinking: true,
    tryItOutEnabled: true,
    validatorUrl: null,
    requestInterceptor: (asked) => prepare(asked, spec["x-example-setup"]).then(() => asked),
    onComplete: () => storedKey() && page.preauthorizeApiKey("key", storedKey()),
  });
} catch (error) {
  root.replaceChildren(notice(error.message));
}

/** Makes the stream that the examples use, if this request needs it. What exists is left alone. */
async function prepare({ url }, setup) {
  const stream = setup[0].path.replace(/\/\w+$/, "");
  if (!`${new URL(url).pathname}/`.includes(`${stream}/`)) return;
  for (const { method, path, type, body } of setup) {
    const options = { method, body, headers: { "Content-Type": type } };
    await request(`.${path}`, options).catch(() => {}); // the request itself will say what is wrong
  }
}
