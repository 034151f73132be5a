import { expect, it, onTestFinished, vi } from "vitest";
import { checkOptions } from "../../src/node/options.js";

it("falls back on a local file only outside production", () => {
  expect(checkOptions({}).store).toBe("sqlite:.carillon/carillon.db");
  vi.stubEnv("NODE_ENV", "production");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(() => checkOptions({})).toThrow("store: is required in production");
  expect(checkOptions({ store: "memory:" }).store).toBe("memory:");
});
