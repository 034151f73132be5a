import { createHash } from "node:crypto";
import type { DeclaredJob } from "../../link/messages.js";
import { CarillonError, messageOf } from "../../model/errors.js";
import { jobLabel } from "../../model/fields.js";
import { jobSchema } from "../../model/job.js";
import type { Trigger } from "../../model/trigger.js";
import { validate } from "../../model/validate.js";
import { createContext } from "../../operations/calls/invoke.js";
import type { Services } from "../../operations/calls/operation.js";
import { nameTriggers } from "../../operations/definitions/trigger-names.js";
import { writeDefinitions } from "../../operations/definitions/write.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { saveExecutor } from "../../store/cluster/executors.js";
import { withNamedWeekdays } from "../../time/numbered-weekdays.js";
import type { Peer } from "./peer.js";

/** Stores what executors say as they connect: who they are, and the jobs declared beside their tasks. */
export class Registrar {
  private readonly waiting = new Map<Peer, DeclaredJob[]>();
  private readonly loop: Loop;

  constructor(
    private readonly services: Services,
    private readonly logger: Logger,
  ) {
    this.loop = new Loop({ duty: "record an executor", logger, pass: () => this.pass() });
  }

  add(peer: Peer, jobs: DeclaredJob[]): void {
    this.waiting.set(peer, jobs);
    this.loop.wake();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async pass(): Promise<number> {
    for (const [peer, jobs] of this.waiting) {
      const { id, pool, label, address = null, concurrency } = peer;
      const row = {
        id,
        pool,
        label,
        address,
        concurrency,
        tasks: JSON.stringify([...peer.tasks]),
        linked_at: this.services.now(),
      };
      await saveExecutor(this.services.db, row);
      await this.declareEach(pool, jobs);
      this.waiting.delete(peer);
    }
    return 60_000;
  }

  /** Together if possible, as they may depend on each other; otherwise one by one, so that a bad one harms only itself. */
  private async declareEach(pool: string, jobs: DeclaredJob[]): Promise<void> {
    try {
      await declareJobs(this.services, this.logger, { pool, jobs, always: false });
    } catch (error) {
      if (!(error instanceof CarillonError) || error.code === "unavailable") throw error;
      if (jobs.length > 1) for (const job of jobs) await this.declareEach(pool, [job]);
      else
        this.logger.error({ pool }, `The job that the task ${jobs[0]?.name} declares was refused: ${messageOf(error)}`);
    }
  }
}

export interface Declaration {
  pool: string;
  jobs: DeclaredJob[];
  /** Follow the code even back to a definition seen before, and delete the jobs that it no longer declares. */
  always: boolean;
}

/**
 * An executor of 0.1.0 may declare numbered weekdays that are now refused. They get the spelling, and keep the trigger
 * names, that the store's migration left. Anything malformed is passed on for validation to refuse.
 */
function respelled(triggers: Trigger[] | undefined): Trigger[] | undefined {
  try {
    return triggers && nameTriggers(triggers, []).map(withNamedWeekdays);
  } catch {
    return triggers;
  }
}

/** Each definition is applied the first time that it is seen, so a restarting old version reverts nothing. */
export async function declareJobs(
  services: Services,
  logger: Logger,
  { pool, jobs, always }: Declaration,
): Promise<void> {
  if (jobs.length === 0 && !always) return;
  const source = `tasks:${pool}`;
  const parsed = jobs.map(({ revision: _revision, ...job }) =>
    validate(jobSchema, { ...job, executor: pool, triggers: respelled(job.triggers as Trigger[] | undefined) }),
  );
  // The triggers are hashed as they were declared, so that respelling them does not make a declaration new.
  const declarations = parsed.map((job, i) =>
    createHash("sha256")
      .update(JSON.stringify([{ ...job, triggers: jobs[i]!.triggers ?? [] }, jobs[i]!.revision]))
      .digest("base64url")
      .slice(0, 16),
  );
  const context = createContext(services, { name: source, role: "admin" }, "jobs.declare");
  const plan = await writeDefinitions(context, {
    jobs: parsed,
    source,
    onConflict: "keep",
    prune: always,
    declarations: always ? undefined : declarations,
    pathOf: (i) => [parsed[i]!.name],
  });
  for (const { outcome, reason, row } of plan.jobs.filter((job) => job.outcome === "kept")) {
    const job = jobLabel({ group: row.job_group, name: row.name });
    logger.warn({ job, outcome }, `The job ${job} differs from what its task declares, and is kept: ${reason}`);
  }
}
