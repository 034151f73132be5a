// Makes a fresh clone ready to run. It uses only Node's own modules, because nothing is installed yet.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installed = changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json");

// Installing builds too, through the package's `prepare` script.
execSync(installed ? "npm run --silent build" : "npm ci --include=dev --no-audit --no-fund", { stdio: "inherit" });
