// What the workbench keeps of a stream through a reload, until the tab closes.

/** A plain object, which is saved when the page or the stream is left. */
export function memoryOf(name, signal) {
  const key = `shoal-workbench:${name}`;
  const memory = JSON.parse(sessionStorage.getItem(key)) ?? {};
  const save = () => sessionStorage.setItem(key, JSON.stringify(memory));
  addEventListener("pagehide", save, { signal });
  signal.addEventListener("abort", save);
  return memory;
}

/** Gives a control the value that `memory` has under `name`, if it can take it, and keeps it there. */
export function remembered(control, memory, name) {
  const fits = !control.options || [...control.options].some((o) => o.value === memory[name]);
  if (name in memory && fits) control.value = memory[name];
  for (const type of ["input", "change"])
    control.addEventListener(type, () => (memory[name] = control.value));
  return control;
}
