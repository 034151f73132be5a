/** Judges a history by the guarantees. */
import type { History, Violation } from "../history.js";
import { checkAttempts } from "./attempts.js";
import { Facts } from "./facts.js";
import { checkInstants } from "./instants.js";
import { checkLimits } from "./limits.js";
import { checkLosses } from "./losses.js";
import { checkOrder } from "./order.js";
import { checkReplacements } from "./replacements.js";
import { checkRequests } from "./requests.js";
import { checkSteps } from "./steps.js";

export function check(history: History): Violation[] {
  const facts = new Facts(history);
  checkAttempts(facts);
  checkLosses(facts);
  checkInstants(facts);
  checkOrder(facts);
  checkRequests(facts);
  checkReplacements(facts);
  checkLimits(facts);
  checkSteps(facts);
  return facts.violations;
}
