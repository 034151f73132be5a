import { faultAt } from "../files/text.js";
import { atField } from "../model/validate.js";
import { parseInstant } from "../time/index.js";

export const hasOffset = (text: string): boolean => /:.*[-+ZUG]/i.test(text);

/** The instant from which Carillon takes over. `zone` is that of the other scheduler's host. */
export function readCutover(text: string, zone: string | undefined): number {
  const time = atField(["--cutover"], () => parseInstant(text, zone));
  if (zone !== undefined || hasOffset(text)) return time;
  throw faultAt("--cutover", `${text} has no offset; add one, such as Z or +08:00, or give --zone`);
}
