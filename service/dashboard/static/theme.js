// Light or dark: as the system is, until the user chooses the other.

const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

export const isDark = () => document.documentElement.dataset.theme === "dark";

export function toggleTheme() {
  const other = isDark() ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem("shoal-theme");
  else localStorage.setItem("shoal-theme", other);
  apply();
}

function apply() {
  document.documentElement.dataset.theme = localStorage.getItem("shoal-theme") ?? systemTheme();
  dispatchEvent(new Event("themechange"));
}

system.addEventListener("change", apply);
apply();
