import type { Properties, Setting } from "../../../files/properties.js";
import { faultAt } from "../../../files/text.js";
import { LIMITS } from "../../../model/limits.js";
import { suggest } from "../../../model/validate.js";
import type { ImportNote } from "../../model.js";

/** The offset of the first `wanted` from `start` on that is outside every pair of braces, or -1. */
function outsideBraces(text: string, wanted: string, start: number): number {
  for (let i = start, depth = 0; i < text.length; i++) {
    if (depth === 0 && text[i] === wanted) return i;
    if (text[i] === "{") depth++;
    else if (text[i] === "}") depth--;
  }
  return -1;
}

const MOST_LOOK_UPS = 1000;

/** Fills Spring's `${key}` and `${key:default}`, which may nest. */
export function fillPlaceholders({ value, where }: Setting, properties: Properties, notes: ImportNote[]): Setting {
  let lookUps = 0;

  function lookUp(placeholder: string): string {
    if (++lookUps > MOST_LOOK_UPS) throw faultAt(where, "a placeholder refers to itself, or to too many others");
    const colon = outsideBraces(placeholder, ":", 0);
    const key = fill(colon < 0 ? placeholder : placeholder.slice(0, colon));
    const found = properties.get(key);
    if (found) return fill(found.value);
    if (colon < 0) {
      const hint = suggest(key, [...properties.keys()]) || "; add a .properties file that sets it to the sources";
      throw faultAt(where, `the placeholder \${${key}} is not filled${hint}`);
    }
    notes.push({ text: `${where}: no file that was given sets \${${key}}, so its default is used` });
    return fill(placeholder.slice(colon + 1));
  }

  function fill(text: string): string {
    let [filled, done] = ["", 0];
    for (let start = text.indexOf("${"); start >= 0; start = text.indexOf("${", done)) {
      const end = outsideBraces(text, "}", start + 2);
      if (end < 0) throw faultAt(where, "a placeholder lacks its closing }");
      filled += text.slice(done, start) + lookUp(text.slice(start + 2, end));
      done = end + 1;
      if (filled.length > LIMITS.data) throw faultAt(where, "the value is too long once its placeholders are filled");
    }
    return filled + text.slice(done);
  }

  return { value: fill(value), where };
}

/** Of Spring's `#{…}` it works out only a product of numbers, and a look-up such as `settings['a.b']`. */
export function evaluate({ value, where }: Setting, properties: Properties): Setting {
  const evaluated = value.replace(/#\{([^{}]*)\}|#\{/g, (_, inside: string = "") => {
    const factors = inside.split("*").map((factor) => factor.trim());
    if (factors.every((factor) => /^\d+L?$/.test(factor))) {
      return String(factors.reduce((product, factor) => product * Number.parseInt(factor), 1));
    }
    const [, quoted, plain] = /^\s*\w+(?:\[['"]?([^'"\]]+)['"]?\]|\.(\w+))\s*$/.exec(inside) ?? [];
    const found = properties.get(quoted ?? plain ?? "");
    if (!found) throw faultAt(where, "only Spring can work out an expression in #{…}; write its value instead");
    return found.value;
  });
  return { value: evaluated, where };
}
