/** Makes the jobs that are declared beside tasks follow the code. `agreement.ts` says when. */
import { CarillonError } from "../../model/errors.js";
import { type JobKey, jobLabel } from "../../model/fields.js";
import { jobSchema, type ParsedJob } from "../../model/job.js";
import { parseStored } from "../../model/json.js";
import { createContext } from "../../operations/calls/invoke.js";
import type { Context, Services } from "../../operations/calls/operation.js";
import { type Declared, declaredOf, followsCode, sourceOfPool } from "../../operations/definitions/declared.js";
import { writeDefinitions } from "../../operations/definitions/write.js";
import { readExecutorDeclarations } from "../../store/cluster/executors.js";
import { definitionOf } from "../../store/jobs/definitions.js";
import { findJob, findJobs, keyOf, keyText, readJobsOfSource, setJobDeclared } from "../../store/jobs/rows.js";
import type { JobRow } from "../../store/tables.js";
import { judgeJob, type LiveExecutor } from "./agreement.js";
import type { Declarations } from "./declarations.js";

/**
 * A pool that is gone looks like one that is restarting, so another pool takes its job only after this long. It is
 * longer if the declarations differ, since two applications may then have chosen one name by accident.
 */
const VACANCY = { sameDeclaration: 10_000, otherDeclaration: 60_000 };

/** Something about a declared job that its executors, or the operator, should be told. */
export interface Complaint {
  job: string;
  message: string;
  /** The executors whose declaration has no effect. With none, it is only a warning. */
  executors: string[];
  /** Set if the declaration itself is at fault. */
  error?: CarillonError;
}

export interface FollowOptions {
  /** The ids of the executors that are linked to any node, and are not draining. */
  live: string[];
  /** Jobs that were written before this time are left alone, because some executors may not have linked again yet. */
  frozenBefore?: number | undefined;
  /** No other executor can exist, so there is no pool to wait for. */
  isAlone?: boolean;
}

export interface Followed {
  complaints: Complaint[];
  /** Something is waiting for time to pass. */
  isUnsettled: boolean;
}

interface Put {
  job: ParsedJob;
  declared: Declared;
  by: string[];
}

const contextFor = (services: Services, pool: string): Context =>
  createContext(services, { name: sourceOfPool(pool), role: "admin" }, "jobs.declare");

export function refusalOf(job: string, error: CarillonError, executors: string[]): Complaint {
  return { job, message: `The job that the task ${job} declares was refused: ${error.message}`, executors, error };
}

/** Puts the jobs of one pool. With `prune` it deletes the others that the pool has declared. */
export async function putDeclared(
  services: Services,
  pool: string,
  puts: Omit<Put, "by">[],
  prune = false,
): Promise<Complaint[]> {
  const plan = await writeDefinitions(contextFor(services, pool), {
    jobs: puts.map(({ job }) => job),
    declarations: puts.map(({ declared }) => declared),
    source: sourceOfPool(pool),
    onConflict: "keep",
    prune,
    pathOf: (i) => [puts[i]!.job.name],
  });
  return plan.jobs
    .filter(({ outcome }) => outcome === "kept")
    .map(({ row, reason }) => {
      const job = jobLabel(keyOf(row));
      return {
        job,
        message: `The job ${job} differs from what its task declares, and is kept: ${reason}`,
        executors: [],
      };
    });
}

/** Together if possible, as they may depend on each other; otherwise one by one, so that a bad one harms only itself. */
async function putEach(services: Services, pool: string, puts: Put[]): Promise<Complaint[]> {
  try {
    return await putDeclared(services, pool, puts);
  } catch (error) {
    if (!(error instanceof CarillonError) || error.code === "unavailable") throw error;
    if (puts.length === 1) return [refusalOf(jobLabel(puts[0]!.job), error, puts[0]!.by)];
    const complaints: Complaint[] = [];
    for (const put of puts) complaints.push(...(await putEach(services, pool, [put])));
    return complaints;
  }
}

/** A job that was edited by hand goes along to the new pool with its edits, unless the pool was among them. */
async function moveEditedJob(services: Services, key: JobKey, last: Declared, pool: string): Promise<void> {
  await writeDefinitions(contextFor(services, pool), { onConflict: "keep" }, async (tx) => {
    await setJobDeclared(tx, key, JSON.stringify({ ...last, pool }));
    const row = await findJob(tx, key, true);
    const job = row?.source === null && row.pool === last.pool ? definitionOf(row) : undefined;
    return { jobs: job ? [{ ...job, executor: pool }] : [] };
  });
}

/** A job that is no longer declared stays, with no triggers, so that a rollback finds its state and its pause. */
function withdrawalOf(row: JobRow, pool: string): Put {
  const job = jobSchema.parse({ ...keyOf(row), executor: pool, task: definitionOf(row)?.task });
  return { job, declared: { pool, hash: null }, by: [] };
}

export class DeclaredJobs {
  /** By job, since when this node has seen its pool without its task while another pool declared it. */
  private vacantSince = new Map<string, number>();

  constructor(private readonly services: Services) {}

  async follow({ live, frozenBefore = -Infinity, isAlone }: FollowOptions): Promise<Followed> {
    const { services } = this;
    const { executors, areAllStored } = await this.readExecutors(live);
    const now = services.now();
    const followed: Followed = { complaints: [], isUnsettled: !areAllStored };
    const vacantSince = new Map<string, number>();
    const puts = new Map<string, Put[]>();
    const add = (put: Put): unknown => puts.get(put.declared.pool)?.push(put) ?? puts.set(put.declared.pool, [put]);

    for (const [text, { key, row }] of await this.readJobs(executors)) {
      const { decision, pool, rivals } = judgeJob(key, row, executors);
      const job = jobLabel(key);
      if (rivals.length > 0) {
        const message = `The job ${job} is declared by the pool ${pool}, so this pool's declaration has no effect. Give one of them another name or group. If the pool is being renamed, the job moves once ${pool} has no executor with its task`;
        followed.complaints.push({ job, message, executors: rivals.map(({ id }) => id) });
      }
      if (decision.action === "disagreement") {
        const message = `The executors of the pool ${pool} declare the job ${job} differently. It stays as it is until they agree`;
        followed.complaints.push({ job, message, executors: [] });
      } else if (decision.action !== "none" && row && row.updated_at < frozenBefore) {
        followed.isUnsettled = true;
      } else if (decision.action === "withdraw") {
        add(withdrawalOf(row!, pool!));
      } else if (decision.action === "put") {
        const { declaration, by, vacated } = decision;
        const last = declaredOf(row);
        if (vacated && !isAlone) {
          vacantSince.set(text, this.vacantSince.get(text) ?? now);
          const wait = VACANCY[last!.hash === declaration.hash ? "sameDeclaration" : "otherDeclaration"];
          followed.isUnsettled = true;
          if (now - vacantSince.get(text)! < wait) continue;
        }
        if (last && last.pool !== pool && !followsCode(row!)) await moveEditedJob(services, key, last, pool!);
        add({ job: declaration.job, declared: { pool: pool!, hash: declaration.hash }, by: by.map(({ id }) => id) });
      }
    }
    this.vacantSince = vacantSince;
    for (const [pool, own] of puts) followed.complaints.push(...(await putEach(services, pool, own)));
    return followed;
  }

  private async readExecutors(live: string[]): Promise<{ executors: LiveExecutor[]; areAllStored: boolean }> {
    const rows = await readExecutorDeclarations(this.services.db, live);
    const executors = rows
      .sort((a, b) => a.linked_at - b.linked_at)
      .flatMap(({ id, pool, tasks, declarations }): LiveExecutor[] => {
        const declared = parseStored(declarations) as Declarations | undefined;
        if (!declared) return [];
        const names = ((parseStored(tasks) ?? []) as string[]).filter((name) => !declared.invalid.includes(name));
        const byKey = new Map(declared.valid.map((each) => [keyText(each.job), each]));
        return [{ id, pool, tasks: new Set(names), declarations: byKey }];
      });
    return { executors, areAllStored: rows.length === live.length };
  }

  /** The jobs that these executors declare, and those that their pools have declared before. */
  private async readJobs(executors: LiveExecutor[]): Promise<Map<string, { key: JobKey; row: JobRow | undefined }>> {
    const { db } = this.services;
    const keys = new Map<string, JobKey>(
      executors.flatMap(({ declarations }) => [...declarations].map(([text, { job }]) => [text, job] as const)),
    );
    const rows = await findJobs(db, [...keys.values()]);
    const jobs = new Map([...keys].map(([text, key]) => [text, { key, row: rows.get(text) }]));
    for (const pool of new Set(executors.map((each) => each.pool))) {
      for (const row of await readJobsOfSource(db, sourceOfPool(pool)))
        jobs.set(keyText(keyOf(row)), { key: keyOf(row), row });
    }
    return jobs;
  }
}
