import type { Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { LIMITS } from "../../../model/limits.js";

/** Whether the active profiles satisfy an expression such as `prod & !(eu | us)`. Commas and spaces mean "or". */
export function profilesMatch({ value, where }: Setting, active: string[]): boolean {
  const tokens = value.match(/[()&|!]|[^()&|!,;\s]+/g) ?? [];
  let next = 0;

  function operand(depth: number): boolean {
    const token = tokens[next++];
    if (token === undefined || "&|)".includes(token) || depth > LIMITS.depth) {
      throw faultAt(where, `"${value}" is not an expression of profiles`);
    }
    if (token === "!") return !operand(depth + 1);
    if (token !== "(") return active.includes(token);
    const inner = anyOf(depth + 1);
    next++;
    return inner;
  }

  function anyOf(depth: number): boolean {
    const terms = [[operand(depth)]];
    while (next < tokens.length && tokens[next] !== ")") {
      if (tokens[next] !== "&") terms.push([]);
      if (tokens[next] === "&" || tokens[next] === "|") next++;
      terms.at(-1)!.push(operand(depth));
    }
    return terms.some((term) => term.every(Boolean));
  }

  return tokens.length === 0 || anyOf(0);
}
