import {
  keepPreviousData,
  QueryClient,
  skipToken,
  useMutation,
  useQuery,
  type UseQueryResult,
} from "@tanstack/react-query";
import { useRef } from "react";
import { type ApiError, call } from "./api.js";
import { credential } from "./credential.js";
import { type Input, MODEL, type Name, type Output } from "./model.js";
import { Store, useStore } from "./store.js";

declare module "@tanstack/react-query" {
  interface Register {
    defaultError: ApiError;
  }
}

// A scheduler on this machine is in reach even when the browser thinks that it is offline.
export const queryClient = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});
credential.subscribe(() => queryClient.clear());

/** Whether pages refresh by themselves. */
export const live = new Store(true);
live.subscribe(() => void (live.value && queryClient.invalidateQueries()));

export const REFRESH = { fast: 1000, usual: 3000, slow: 30_000, rare: 60_000, never: false } as const;

/**
 * Reads an operation, and keeps it fresh. With no input it waits. The last answer stays while the next loads.
 * Whatever its pace, one that found the scheduler out of reach is soon tried again.
 */
export function useRead<N extends Name>(
  name: N,
  input: Input<N> | undefined,
  pace: keyof typeof REFRESH = "usual",
): UseQueryResult<Output<N>> {
  const isLive = useStore(live);
  const refresh = isLive && REFRESH[pace];
  return useQuery<Output<N>>({
    queryKey: [name, input],
    queryFn: input === undefined ? skipToken : ({ signal }) => call(name, input, signal),
    refetchInterval: ({ state }) => (isLive && state.error?.code === "unavailable" ? REFRESH.usual : refresh),
    refetchOnWindowFocus: Boolean(refresh),
    placeholderData: input === undefined ? undefined : (keepPreviousData as never),
  });
}

export interface Change {
  /** Does nothing while the last one is under way. */
  start(this: void): void;
  isPending: boolean;
  error: ApiError | null;
}

/** A change, after which everything on the page is read again. */
export function useChange(work: () => Promise<unknown>): Change {
  // `isPending` becomes true only after a render, and a second click or Enter can come before that.
  const underWay = useRef(false);
  const { mutate, isPending, error } = useMutation({
    mutationFn: work,
    onSettled() {
      underWay.current = false;
      void queryClient.invalidateQueries();
    },
  });
  const start = (): void => {
    if (!underWay.current) mutate();
    underWay.current = true;
  };
  return { start, isPending, error };
}

/** Asks who is signed in: often until there is an answer, and then now and again. */
export function useIdentity(): UseQueryResult<Output<"tokens.self">> {
  const refresh = useStore(live) && REFRESH.slow;
  return useQuery({
    queryKey: ["tokens.self", {}],
    queryFn: () => call("tokens.self", {}),
    refetchInterval: ({ state }) => (state.data ? refresh : REFRESH.usual),
    refetchOnWindowFocus: Boolean(refresh),
  });
}

export function identity(): Output<"tokens.self"> {
  return (
    queryClient.getQueryData(["tokens.self", {}]) ?? {
      id: null,
      name: "",
      role: "viewer",
      groups: [],
      pools: null,
      expiresAt: null,
    }
  );
}

/** Whether to offer a control. The scheduler checks for itself. */
export function may(name: Name): boolean {
  const { role, wholeCluster } = MODEL.OPERATIONS[name]!;
  const me = identity();
  return MODEL.ROLES.indexOf(me.role) >= MODEL.ROLES.indexOf(role) && !(wholeCluster && me.groups);
}
