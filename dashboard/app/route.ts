/** The page and its filters live after the `#`, so plain links navigate and the server has one document to serve. */
import { useSyncExternalStore } from "react";
import type { JobKey } from "./model.js";

export type Params = Record<string, string | undefined>;

function subscribe(listener: () => void): () => void {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function currentRoute(): { path: string[]; params: Params } {
  const [, path = "", query] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  const given = [...new URLSearchParams(query)].filter(([, value]) => value);
  return { path: path.split("/").filter(Boolean).map(decode), params: Object.fromEntries(given) };
}

export const useHash = (): string => useSyncExternalStore(subscribe, () => location.hash);

export function useRoute(): ReturnType<typeof currentRoute> {
  useHash();
  return currentRoute();
}

export function href(path: string[], params: Params = {}): string {
  const query = new URLSearchParams(Object.entries(params).filter((pair): pair is [string, string] => !!pair[1]));
  return `#/${path.map(encodeURIComponent).join("/")}${query.size > 0 ? `?${query.toString()}` : ""}`;
}

export const jobHref = ({ group, name }: JobKey, ...rest: string[]): string => href(["jobs", group, name, ...rest]);
export const runHref = ({ id }: { id: string }): string => href(["runs", id]);

/** This page with some filters changed, from the start of its list. */
export function refined(changes: Params): string {
  const { path, params } = currentRoute();
  return href(path, { ...params, cursor: undefined, ...changes });
}

export const refine = (changes: Params): void => location.replace(refined(changes));
export const go = (address: string): void => location.assign(address);
