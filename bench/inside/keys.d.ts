import type { Keys } from "../harness/contender.js";

export function keyOf(schedule: number, keys: Keys): number;
