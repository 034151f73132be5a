// The other side of harness/ask.ts.
import { createInterface } from "node:readline";

/** Prints "ready", and then answers each line of input, which is a command's name and its numbers. */
export async function answer(commands) {
  console.log("ready");
  for await (const line of createInterface({ input: process.stdin })) {
    const [command, ...words] = line.split(" ");
    console.log(`= ${await commands[command](...words.map(Number))}`);
  }
}
