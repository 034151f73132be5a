import fc from "fast-check";
import { expect, it } from "vitest";
import { CarillonError } from "../../src/model/errors.js";
import { decodeNodeName, encodeNodeName, isLegalNodeName } from "../../src/registry/zookeeper/paths.js";
import { parseEnsemble } from "../../src/registry/zookeeper/url.js";
import { register, watch } from "./harness.js";

it("reads servers, chroot and credentials from the URL", () => {
  expect(parseEnsemble(" zookeeper://ops:p%2Fw@rd@zk1:2182, zk2,[::1]:2183/apps/调度/\n")).toEqual({
    servers: [
      { host: "zk1", port: 2182 },
      { host: "zk2", port: 2181 },
      { host: "::1", port: 2183 },
    ],
    chroot: "/apps/调度",
    auth: "ops:p/w@rd",
  });
  expect(parseEnsemble("zookeeper://a:b@zk/", "c:d")).toMatchObject({ chroot: "", auth: "c:d" });
});

it.each([
  ["redis://ops:hunter2@zk", /does not start with zookeeper/],
  ["zookeeper://", /no valid host:port for server 1/],
  ["zookeeper://ops:hunter2", /no valid host:port for server 1/],
  ["zookeeper://ops:hunter2@zk:2181,,zk2", /no valid host:port for server 2/],
  ["zookeeper://ops:hunter2@zk:70000", /port outside/],
  ["zookeeper://ops:12/hunter2@zk", /needs percent-encoding/],
  ["zookeeper://zk/apps?password=hunter2", /needs percent-encoding/],
  ["zookeeper://ops:hunter2%@zk", /starts no escape/],
  ["zookeeper://ops:hunter2@zk/a/../b", /chroot/],
  ["zookeeper://hunter2@zk", /user:password/],
])("refuses %s at once, without the password", (url, message) => {
  for (const start of [() => register(url, "a:1"), () => watch(url)]) {
    expect(start).toThrow(CarillonError);
    expect(start).toThrow(message);
    expect(start).not.toThrow(/hunter2/);
  }
});

it.each([
  ["first Executor", "first Executor"],
  ["结算", "结算"],
  ["100%", "100%"],
  ["a/b", "a%2Fb"],
  ["a%2Fb", "a%252Fb"],
  ["🔔", "%F0%9F%94%94"],
  ["..", "%2E%2E"],
])("names the node of pool %s", (pool, name) => {
  expect(encodeNodeName(pool)).toBe(name);
});

it("gives every text a legal node name that leads back to it", () => {
  const unit = fc.oneof(fc.constantFrom("%", "2", "5", "F", "/", "."), fc.string({ unit: "binary", maxLength: 1 }));
  const property = fc.property(fc.string({ unit }), (text) => {
    expect(isLegalNodeName(encodeNodeName(text))).toBe(true);
    expect(decodeNodeName(encodeNodeName(text))).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
