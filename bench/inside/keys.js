// Which key of a limit each run has. The harness and the peers both go by this.
import { hash } from "node:crypto";

export function keyOf(schedule, { count, inRow }) {
  const turn =
    inRow === "at random" ? hash("sha1", String(schedule), "buffer").readUInt32BE() : Math.floor(schedule / inRow);
  return turn % count;
}
