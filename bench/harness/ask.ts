import type { TestProcess } from "../../tests/support/process.js";

export type Ask = (...words: (string | number)[]) => Promise<string>;

/** For a program that prints "ready", and then answers each line of its input with "= ANSWER". */
export async function whenReady(child: TestProcess): Promise<Ask> {
  await child.waitFor(/^ready$/m);
  return async (...words) => {
    const from = child.output.length;
    child.child.stdin.write(`${words.join(" ")}\n`);
    return (await child.waitFor(/^= (.*)\n/m, { from, timeout: 900_000 }))[1]!;
  };
}
