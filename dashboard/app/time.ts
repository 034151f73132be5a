import { preferences } from "./preferences.js";
import { Store } from "./store.js";
import { t } from "./words.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

let offset = 0;

/** This computer's clock need not agree with the store's. */
export const onStoreClock = (time: number): number => time + offset;

export const now = (): number => onStoreClock(Date.now());

export const tick = new Store(now());
setInterval(() => tick.set(now()), 1000);

export function setClock(storeTime: string): void {
  const measured = Date.parse(storeTime) - Date.now();
  // A smaller difference is only the request's delay, and would make seconds jump about.
  if (Math.abs(measured - offset) < 1000) return;
  offset = measured;
  tick.set(now());
}

export const shownZone = (): string =>
  preferences.value.times === "utc" ? "UTC" : new Intl.DateTimeFormat().resolvedOptions().timeZone;

/** 2027-10-01 09:00:00, which Swedish happens to give. */
export function stamp(time: string | number, timeZone = preferences.value.times === "utc" ? "UTC" : undefined): string {
  return new Date(time).toLocaleString("sv-SE", { timeZone });
}

export const clockTime = (time: string | number): string => stamp(time).slice(11);
export const dayAndMinute = (time: string | number): string => stamp(time).slice(5, 16);
export const weekday = (time: string, timeZone?: string): string =>
  new Date(time).toLocaleDateString(t("en", "zh-CN"), { weekday: "short", timeZone });

/** Reads a `datetime-local` field, which is in the zone shown. */
export function fromField(text: string): string | undefined {
  return new Date(preferences.value.times === "utc" ? `${text}Z` : text).toJSON() ?? undefined;
}

export function toField(time: string | undefined): string {
  return time && Date.parse(time) ? stamp(time).replace(" ", "T") : "";
}

const units = (): [size: number, name: string][] => [
  [DAY, t("d", "天")],
  [HOUR, t("h", "小时")],
  [MINUTE, t("m", "分钟")],
  [1000, t("s", "秒")],
];

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}${t("ms", "毫秒")}`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))}${t("s", "秒")}`;
  const [[size, name], smaller] = units().filter(([each]) => each <= ms) as [[number, string], [number, string]?];
  const rest = smaller ? Math.floor((ms % size) / smaller[0]) : 0;
  return `${Math.floor(ms / size)}${name}${rest > 0 ? `${t(" ", "")}${rest}${smaller![1]}` : ""}`;
}

export function relative(time: string): string {
  const ahead = Date.parse(time) - now();
  const apart = Math.abs(ahead);
  if (apart < 1000) return t("now", "现在");
  const length = duration(apart - (apart % (apart < 2 * MINUTE ? 1000 : MINUTE)));
  return ahead > 0 ? t(`in ${length}`, `${length}后`) : t(`${length} ago`, `${length}前`);
}

/** From one time to another, or to now. */
export const elapsed = (from: string, to: string | null): number => (to ? Date.parse(to) : now()) - Date.parse(from);
