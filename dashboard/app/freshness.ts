/** Whether what the pages show is current. It goes by `cluster.status`, which the shell keeps asking, and which reads the store. */
import { useSyncExternalStore } from "react";
import type { ApiError } from "./api.js";
import { live, queryClient, REFRESH } from "./queries.js";
import { tick } from "./time.js";

const STALE_AFTER = REFRESH.usual + 4000;
/** Nothing is asked while refresh is paused or the tab is hidden, so the first answer after that is given a moment. */
const TIME_TO_CATCH_UP = 1500;

let resumedAt = 0;
const noteResumption = (): void => void (resumedAt = Date.now());
live.subscribe(noteResumption);
document.addEventListener("visibilitychange", noteResumption);

/** When the scheduler last answered, on this computer's clock, and why it has not since, if that is known. */
export function lastContact(): { at: number; error: ApiError | null } {
  const status = queryClient.getQueryState(["cluster.status", {}]);
  const at = status?.dataUpdatedAt || (queryClient.getQueryState(["tokens.self", {}])?.dataUpdatedAt ?? Date.now());
  return { at, error: status?.error ?? null };
}

function freshness(): "live" | "paused" | "stale" {
  if (!live.value) return "paused";
  const { at, error } = lastContact();
  const isOld = Date.now() - at > STALE_AFTER && Date.now() - resumedAt > TIME_TO_CATCH_UP;
  return error || isOld ? "stale" : "live";
}

function subscribe(listener: () => void): () => void {
  const endings = [tick, live, queryClient.getQueryCache()].map((source) => source.subscribe(listener));
  return () => endings.forEach((end) => end());
}

export const useFreshness = (): ReturnType<typeof freshness> => useSyncExternalStore(subscribe, freshness);
