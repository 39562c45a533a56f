// Builds elements. Strings only ever become text nodes, so users' text cannot become markup.

const keys = new WeakMap();

/** `h("td.number", {title}, "3")`: a tag with classes, optional properties, then children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.includes("-")) element.setAttribute(name, value);
    else element[name] = value;
  }
  return element;
}

/** Replaces an element's children. Arrays are flattened; null and false are left out. */
export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...kept);
  return element;
}

/** Fills an element only when `key` has changed, so that a selection or the focus in it stays. */
export function refill(element, key, content) {
  const text = JSON.stringify(key);
  if (keys.get(element) !== text) fill(element, content());
  keys.set(element, text);
}

/** Puts these children in this order, moving as few as it can, so that the focus stays. */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, i) => {
    if (parent.children[i] !== child) parent.insertBefore(child, parent.children[i] ?? null);
  });
}

export const button = (label, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, label);

/** A menu of `[value, label]` pairs. */
export const select = (options, properties = {}) =>
  h(
    "select",
    properties,
    options.map(([value, label]) => h("option", { value }, label)),
  );

export function field(label, control, hint) {
  control.ariaLabel ??= label;
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

export const notice = (...text) => h("p.notice", { role: "alert" }, text);

export const card = (title, tools, ...content) =>
  h("section.card", { ariaLabel: title }, h("header", h("h2", title), tools), content);

export function table(headings, rows) {
  const cell = (value) => (value instanceof HTMLTableCellElement ? value : h("td", value));
  const head = h(
    "tr",
    headings.map((name) => (name instanceof Node ? name : h("th", name))),
  );
  const body = rows.map((row) => h("tr", row.map(cell)));
  return h("div.scroll", { tabIndex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

/** Shows a form in a modal dialog, which closes once `submit` has run without an error. */
export function dialog(title, content, action, submit) {
  const problem = h("div");
  const working = h("progress", { hidden: true, ariaLabel: "Working" });
  const confirm = h("button.primary", action);
  const cancel = button("Cancel", () => element.close());
  const form = h("form", h("h2", title), content, problem, working, h("footer", cancel, confirm));
  const element = h("dialog", { ariaLabel: title, onclose: () => element.remove() }, form);
  const setBusy = (busy) => {
    confirm.disabled = cancel.disabled = busy;
    working.hidden = !busy;
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    fill(problem);
    setBusy(true);
    try {
      await submit();
      element.close();
    } catch (error) {
      fill(problem, notice(error.message), error.remedy);
      setBusy(false);
      confirm.focus();
    }
  };
  document.body.append(element);
  element.showModal();
  return { element, cancel };
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
