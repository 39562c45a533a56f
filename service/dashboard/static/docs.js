// The API's page: Swagger UI, signed in with the same key as the dashboard.

import { get } from "./api.js";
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
    onComplete: () => storedKey() && page.preauthorizeApiKey("key", storedKey()),
  });
} catch (error) {
  root.replaceChildren(notice(error.message));
}
