import { expect, it } from "vitest";
import { readExecutorProperties } from "../../src/files/index.js";
import { saved } from "./scratch.js";

const read = (content) => readExecutorProperties(saved({ "executor.properties": content })[0]);

it("reads the three keys among others", async () => {
  const text = "\ufeffexecutor_name = 账单 \r\nlog=x\r\nservice_address:a:1\r\nregistry_address=b\\:2, \\\r\n c:3/d";
  expect(await read(text)).toEqual({ name: "账单", listen: "a:1", registry: "zookeeper://b:2,c:3/d" });
  expect(await read("registry_address=zookeeper://b:2")).toEqual({ registry: "zookeeper://b:2" });
});

it("minds the encoding of values only", async () => {
  expect(await read(Buffer.from("# café\nexecutor_name=caf\\u00e9", "latin1"))).toEqual({ name: "café" });
  await expect(read(Buffer.from("\nexecutor_name=café", "latin1"))).rejects.toThrow(/:2: .*not valid UTF-8/);
});

it.each([
  ["executor_name=a\nservice_adress=b:1", ':2: unknown key "service_adress"; did you mean "service_address"?'],
  ["executor_name=a # the pool", "a comment"],
  ["executor_name=", "is empty"],
  ["", "sets none of"],
])("refuses %j", (text, message) => expect(read(text)).rejects.toThrow(message));
