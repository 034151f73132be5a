import { z } from "zod";
import { jobsFileSchema } from "../model/jobs-file.js";

/** Describes a jobs file to editors, in the draft of JSON Schema that all of them read. */
export function jobsFileJsonSchema(): Record<string, unknown> {
  return { title: "Carillon jobs file", ...z.toJSONSchema(jobsFileSchema, { io: "input", target: "draft-7" }) };
}
