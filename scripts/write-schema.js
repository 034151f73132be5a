// Runs after tsc: editors read this file for completion in jobs files.
import { writeFileSync } from "node:fs";
import { jobsFileJsonSchema } from "#built/files/json-schema.js";

writeFileSync("dist/jobs.schema.json", `${JSON.stringify(jobsFileJsonSchema(), null, 2)}\n`);
