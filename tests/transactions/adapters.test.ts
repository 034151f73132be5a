/** tests/applications/orms.test.ts has the adapters on the real ORMs. */
import { expect, it } from "vitest";
import * as adapters from "../../src/transactions/index.js";

it.each(Object.entries(adapters))("%s says what it takes when it is given something else", (name, adapt) => {
  for (const wrong of [undefined, null, {}, Promise.resolve()])
    expect(() => adapt(wrong as never)).toThrow(new RegExp(`^transaction: ${name} takes what .* passes`));
});
