import { alerts } from "./monitoring/alerts.js";
import { audit } from "./security/audit.js";
import { backfills } from "./backfill/index.js";
import { calendars } from "./jobs/calendars.js";
import { cluster } from "./monitoring/cluster.js";
import { executors } from "./monitoring/executors.js";
import { nodes } from "./monitoring/nodes.js";
import { forecast } from "./forecast/index.js";
import { groups } from "./jobs/groups.js";
import { jobs } from "./jobs/index.js";
import { limits } from "./limits/index.js";
import type { AnyOperation } from "./calls/operation.js";
import { runs } from "./runs/index.js";
import { sessions } from "./security/sessions.js";
import { tokens } from "./security/tokens.js";
import { stats } from "./monitoring/stats.js";
import { triggers } from "./jobs/triggers.js";

/** Everything that users can ask for. `jobs.put` here is `scheduler.jobs.put` and `client.jobs.put`. */
export const operations = {
  jobs,
  triggers,
  groups,
  calendars,
  runs,
  limits,
  stats,
  backfills,
  forecast,
  cluster,
  nodes,
  executors,
  alerts,
  tokens,
  sessions,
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
