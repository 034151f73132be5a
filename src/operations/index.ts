import { alerts } from "./alerts.js";
import { audit } from "./audit.js";
import { backfills } from "./backfill/index.js";
import { calendars } from "./calendars.js";
import { cluster, executors, nodes } from "./cluster.js";
import { forecast } from "./forecast/index.js";
import { groups } from "./groups.js";
import { jobs } from "./jobs.js";
import type { AnyOperation } from "./operation.js";
import { runs } from "./runs.js";
import { tokens } from "./tokens.js";
import { stats } from "./stats.js";
import { triggers } from "./triggers.js";

/** Everything that users can ask for. `jobs.put` here is `scheduler.jobs.put` and `client.jobs.put`. */
export const operations = {
  jobs,
  triggers,
  groups,
  calendars,
  runs,
  stats,
  backfills,
  forecast,
  cluster,
  nodes,
  executors,
  alerts,
  tokens,
  audit,
};

export function listOperations(): { name: string; operation: AnyOperation }[] {
  return Object.entries(operations).flatMap(([area, members]) =>
    Object.entries(members).map(([method, operation]) => ({
      name: `${area}.${method}`,
      operation: operation as AnyOperation,
    })),
  );
}
