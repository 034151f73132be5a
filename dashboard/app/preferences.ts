import { Store } from "./store.js";

const CHOICES = {
  language: navigator.language.startsWith("zh") ? (["zh", "en"] as const) : (["en", "zh"] as const),
  theme: ["system", "light", "dark"],
  times: ["relative", "local", "utc"],
  payloads: ["shown", "hidden"],
} as const;

export type Preferences = { [Name in keyof typeof CHOICES]: (typeof CHOICES)[Name][number] };

/** The first choice of each is its default. */
const saved = Object.entries(CHOICES).map(([name, choices]) => [
  name,
  choices.find((choice) => choice === localStorage.getItem(`carillon.${name}`)) ?? choices[0],
]);

export const preferences = new Store(Object.fromEntries(saved) as Preferences);

function showOnDocument(): void {
  document.documentElement.lang = preferences.value.language === "zh" ? "zh-CN" : "en";
  document.documentElement.dataset.theme = preferences.value.theme;
}

export function prefer<Name extends keyof Preferences>(name: Name, value: Preferences[Name]): void {
  localStorage.setItem(`carillon.${name}`, value);
  preferences.set({ ...preferences.value, [name]: value });
  showOnDocument();
}

showOnDocument();
