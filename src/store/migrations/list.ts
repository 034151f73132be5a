import type { Session } from "../session.js";
import * as initial from "./001-initial.js";
import * as missingIndex from "./002-missing-index.js";
import * as namedWeekdays from "./003-named-weekdays.js";
import * as tokenPools from "./004-token-pools.js";
import * as historyCounts from "./005-history-counts.js";
import * as callersTransactions from "./006-callers-transactions.js";
import * as firedInstants from "./007-fired-instants.js";
import * as firingMarks from "./008-firing-marks.js";
import * as lanes from "./009-lanes.js";
import * as waitingRecipients from "./010-waiting-recipients.js";
import * as declarations from "./011-declarations.js";
import * as runLogs from "./012-run-logs.js";
import * as hostsAndLabels from "./013-hosts-and-labels.js";
import * as runSteps from "./014-steps.js";
import * as limits from "./015-limits.js";
import * as sessions from "./016-sessions.js";
import * as owners from "./017-owners.js";
import * as lostProcesses from "./018-lost-processes.js";
import * as destinationStatus from "./019-destination-status.js";
import * as journal from "./020-journal.js";
import { createTable } from "./steps.js";

/** What a migration's file exports. It uses the tables of earlier migrations, never those of `tables.ts`, which move on. */
export interface Migration {
  /** Whether a release that does not know this migration would misread or damage the store. */
  breaking: boolean;
  /** Must be safe to repeat: MySQL commits each DDL statement, so a crash can leave it half done. */
  apply: (tx: Session) => Promise<void>;
}

/** Numbered from 1 by position. */
export const MIGRATIONS: Migration[] = [
  {
    breaking: true,
    async apply(tx) {
      for (const each of initial.tables) await createTable(tx, each);
      await initial.fill(tx);
    },
  },
  missingIndex,
  namedWeekdays,
  tokenPools,
  historyCounts,
  callersTransactions,
  firedInstants,
  firingMarks,
  lanes,
  waitingRecipients,
  declarations,
  runLogs,
  hostsAndLabels,
  runSteps,
  limits,
  sessions,
  owners,
  lostProcesses,
  destinationStatus,
  journal,
];
