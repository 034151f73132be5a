import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["tests/**/*.test.ts"],
    globalSetup: "tests/support/global-setup.ts",
    // The tests' servers are on loopback, whatever proxy the environment names.
    env: { no_proxy: "*" },
    // Generous on purpose: these limits catch hangs, and speed is measured in bench/.
    testTimeout: 90_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 45_000, interval: 25 } },
    // One more than CI has cores, as the tests spend a third of their time waiting.
    maxWorkers: 3,
  },
});
