// An application on npm's xxl-job-nodejs, as its README sets one up. Arguments: the admin's URL, the token and a port.
// It is CommonJS because that package's other build does not load on Node 20.
const { createRequire } = require("node:module");
const { createXxlJobExecutor } = require("xxl-job-nodejs");

const express = createRequire(require.resolve("xxl-job-nodejs"))("express");
const [scheduleCenterUrl, accessToken, port] = process.argv.slice(2);

const jobHandlers = new Map(
  Object.entries({
    closeOrders: async (log, { broadcastIndex, broadcastTotal }, param) => {
      log.info(`Closing orders older than ${param}`);
      return { param, part: `${broadcastIndex}/${broadcastTotal}` };
    },
    fail: async () => {
      throw new Error("no stock");
    },
    hold: (log) => new Promise(() => log.info("holding")),
  }),
);

const app = express().use(express.json());
const executor = createXxlJobExecutor({
  app,
  jobHandlers,
  accessToken,
  scheduleCenterUrl,
  executorKey: "shop",
  baseUrl: `http://127.0.0.1:${port}`,
  logStorage: "local",
});
app.listen(port, "127.0.0.1", () => executor.initialization());
