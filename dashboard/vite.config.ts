import { readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";
import { API_ROOT, OPERATION_HEADER, routeOf } from "../src/http/wire.js";
import { ALERT_KINDS } from "../src/model/alert.js";
import { SHARDS } from "../src/model/ids.js";
import { RUN_STATES } from "../src/model/run.js";
import { listOperations } from "../src/operations/index.js";
import { ROLES } from "../src/operations/calls/operation.js";
import { OVERLAPS, ROUTES } from "../src/model/job.js";
import { TRIGGER_KINDS } from "../src/model/trigger.js";
import { INTERVAL_UNITS, MISFIRE_POLICIES } from "../src/time/spec.js";

/** What the page must know of the model, copied in at build time so that no server code reaches the browser. */
const model = {
  API_ROOT,
  OPERATION_HEADER,
  OPERATIONS: Object.fromEntries(
    listOperations().map(({ name, operation }) => [
      name,
      { ...routeOf(operation), role: operation.role, wholeCluster: operation.scope === "cluster" },
    ]),
  ),
  SHARDS,
  ALERT_KINDS,
  ROLES,
  RUN_STATES,
  ROUTES,
  OVERLAPS,
  TRIGGER_KINDS,
  INTERVAL_UNITS,
  MISFIRE_POLICIES,
};

export type Model = typeof model;

/** Vite lists the licences of scripts only, and the fonts' must travel with them too. */
const fontLicenses: Plugin = {
  name: "font-licenses",
  generateBundle() {
    const fonts = ["@fontsource-variable/ibm-plex-sans", "@fontsource/ibm-plex-serif", "@fontsource/ibm-plex-mono"];
    const texts = fonts.map((font) =>
      readFileSync(new URL(`../node_modules/${font}/LICENSE`, import.meta.url), "utf8"),
    );
    this.emitFile({ type: "asset", fileName: "font-licenses.txt", source: texts.join("\n\n") });
  },
};

/** The server imports the page and its assets from one module, so that they travel in an application's bundle too. */
const asOneModule: Plugin = {
  name: "as-one-module",
  generateBundle: {
    order: "post",
    handler(_options, bundle) {
      const files: Record<string, string> = {};
      for (const [name, file] of Object.entries(bundle)) {
        if (name !== "index.html" && !name.startsWith("assets/")) continue;
        files[name] = Buffer.from(file.type === "chunk" ? file.code : file.source).toString("base64");
        delete bundle[name];
      }
      this.emitFile({
        type: "asset",
        fileName: "files.js",
        source: `export const FILES = ${JSON.stringify(files)};\n`,
      });
    },
  },
};

export default defineConfig({
  // Relative, so that a reverse proxy may put the scheduler under any path.
  base: "./",
  define: { BUILT_MODEL: JSON.stringify(model) },
  plugins: [fontLicenses, asOneModule],
  logLevel: "warn",
  build: {
    outDir: "../dist/dashboard",
    emptyOutDir: true,
    // The Content-Security-Policy allows no data: address.
    assetsInlineLimit: 0,
    license: { fileName: "licenses.md" },
    reportCompressedSize: false,
    // These have light-dark(), which must reach them as it is for the rail and the log to stay dark.
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    // The JSON parser imports this module only when it runs in Node.
    rolldownOptions: { external: ["node:string_decoder"], checks: { moduleLevelDirective: false } },
  },
});
