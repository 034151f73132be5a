import { task } from "carillon";
import { note } from "./probe.js";

export const probe = task("probe", ({ job, scheduledAt }) => note(Number(job.name), scheduledAt.getTime()));
