export { type ExecutorProperties, readExecutorProperties } from "./executor-properties.js";
export { formatJobsFile, type FormatOptions, toYaml } from "./format.js";
export { jobsFileJsonSchema } from "./json-schema.js";
export { type LoadedJobsFile, parseJobsFile, readJobsFile } from "./read.js";
