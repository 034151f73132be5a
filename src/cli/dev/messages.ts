/** The environment variable that tells `carillon dev` that it is a supervisor's child. */
export const SUPERVISED = "CARILLON_DEV_SUPERVISED";

export type ToChild = { type: "start"; listen: string | undefined } | { type: "stop" };

/** Sent as `{ carillon: message }`. */
export type FromChild =
  | { type: "imported"; files: string[] }
  /** It has read the files, and waits for `start`. */
  | { type: "loaded" }
  | { type: "started"; listen: string; drainTimeout: number };
