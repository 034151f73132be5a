import fc from "fast-check";
import { expect, test } from "vitest";
import { readBody } from "../../src/http/body.js";
import { stringifyInPieces } from "../../src/http/large-json.js";
import { LIMITS } from "../../src/index.js";
import { serve } from "./kit.js";

const items = Array.from(
  { length: 9000 },
  (_, i) => [{ i, list: [i, [i]], text: '中,"],\\' }, [i, i], `${i},`, null][i % 4],
);
const list = JSON.stringify(items, null, 8);
const wide = JSON.stringify(Object.fromEntries(items.entries()), null, 8);

function read(text: string | Buffer) {
  const bytes = Buffer.from(text);
  const chunks = Array.from({ length: Math.ceil(bytes.length / 999) }, (_, i) =>
    bytes.subarray(999 * i, 999 * (i + 1)),
  );
  return readBody(chunks, LIMITS.body);
}

test.each([
  ["lists among other fields", `{"a":[1,2],"b":${list},"c":true,"1":${list},"d":[3,4]}`],
  ["a wide object, and a list within one", `{"a":${wide},"b":{"c":${list},"d":1}}`],
  ["a key given twice, and __proto__", `{"a":${list},"a":[1],"__proto__":${list}}`],
])("a large body is read as a small one is: %s", async (_name, text) => {
  expect(JSON.stringify(await read(text))).toBe(JSON.stringify(JSON.parse(text)));
  expect(JSON.stringify(await read(`\uFEFF${text}`))).toBe(JSON.stringify(JSON.parse(text)));
});

test("any JSON is read as JSON.parse reads it, wherever its chunks end", async () => {
  const values = fc.jsonValue({
    stringUnit: fc.oneof(fc.string({ unit: "binary", maxLength: 1 }), fc.constantFrom("\uFEFF", "\ud800", '"')),
  });
  const property = fc.asyncProperty(values, fc.nat(999), async (value, padding) => {
    const text = " ".repeat(999 - (padding % 40)) + JSON.stringify({ value });
    expect(await read(text)).toEqual(JSON.parse(text));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a number is taken only if it keeps its digits", async () => {
  const kept = '{"a":[9007199254740992,1.50,1e21,-0.1,1E+2,0.30000000000000004]}';
  expect(await read(kept)).toEqual(JSON.parse(kept));
  for (const number of ["9007199254740993", "0.1234567890123456789", "1e-400"]) {
    await expect(read(`{"a":{"b":${number}}}`)).rejects.toThrow(`a.b: ${number} would change as a JSON number`);
  }
});

test("a large body is never parsed whole", async () => {
  const { parse } = JSON;
  let longest = 0;
  JSON.parse = (text: string) => ((longest = Math.max(longest, text.length)), parse(text));
  await read(`{"a":${list}}`).finally(() => (JSON.parse = parse));
  expect(longest).toBeLessThan(list.length / 3);
});

test("a fault in a large body is found, and placed in the whole", async () => {
  const broken = `{"a":${list.replace('"i": 4000,', '"i": 4000,,')}}`;
  await expect(read(broken)).rejects.toThrow(`not valid JSON at position ${broken.indexOf(",,") + 1}`);
  await expect(read(`{"a":[1,${" ".repeat(300_000)},2]}`)).rejects.toThrow("not valid JSON");
  await expect(read(`[${list}]`)).rejects.toThrow("must be a JSON object");
  await expect(read(Buffer.from(`{"a":${list.replace("4002,", "é")}}`, "latin1"))).rejects.toThrow("not UTF-8");
});

test("a large answer has the text that a small one would", async () => {
  for (const value of [items, { a: undefined, b: items, c: { d: items }, e: [], f: new Date(0) }, [items], null]) {
    expect(await new Response(stringifyInPieces(value)).text()).toBe(JSON.stringify(value));
  }
});

test("a large put and a large export pass over HTTP", async () => {
  const { admin } = await serve();
  const jobs = Array.from({ length: 1200 }, (_, i) => ({ name: `job-${1000 + i}`, data: "中".repeat(100) + i }));
  expect(await admin.jobs.put(jobs)).toMatchObject(jobs.map(({ name }) => ({ name, outcome: "created" })));
  expect((await admin.jobs.export()).jobs).toMatchObject(jobs);
});
