import type { LoadedJobsFile } from "../files/index.js";
import { jobLabel } from "../model/fields.js";
import type { Api } from "../operations/api.js";
import type { Logger } from "../runtime/logger.js";

/** What `--jobs` does. A restart must not undo what an operator or another source has put since. */
export async function applyAtStart(api: Api, file: LoadedJobsFile, logger: Logger, prune = false): Promise<void> {
  const { jobs, calendars } = await api.jobs.apply(file, { keepOthers: true, prune }).catch((error: unknown) => {
    throw file.locate(error);
  });
  for (const { name: calendar, outcome, reason } of calendars) {
    if (outcome === "kept")
      logger.warn({ calendar }, `The calendar ${calendar} differs from ${file.source}, and is kept: ${reason}`);
  }
  for (const { outcome, reason, ...key } of jobs) {
    const job = jobLabel(key);
    if (outcome === "kept") logger.warn({ job }, `The job ${job} differs from ${file.source}, and is kept: ${reason}`);
    if (outcome === "deleted") logger.warn({ job }, `The job ${job} is no longer in ${file.source}, and was deleted`);
  }
  const changed = jobs.filter(({ outcome }) => outcome === "created" || outcome === "updated").length;
  logger.info(
    { source: file.source, changed },
    `Applied ${file.source}: ${changed} of ${file.jobs.length} jobs changed`,
  );
}
