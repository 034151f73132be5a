/** Fills a PostgreSQL store by SQL, where the API would take many minutes. The rows are as src/store writes them. */
import type { Api } from "carillon";
import { SHARDS } from "../../src/model/ids.js";
import { query } from "../../tests/support/servers/index.js";
import { selectNumber } from "./stores.js";

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
/** Inside the default retention, so that nothing is deleted while it is read. */
export const HISTORY_SPAN = 6 * DAY;

/** Building the indexes afterwards is several times quicker than keeping them up. */
async function insertUnindexed(url: string, table: string, insert: string): Promise<void> {
  const keys = await query(
    url,
    `SELECT conname, pg_get_constraintdef(oid) AS shape FROM pg_constraint WHERE conrelid = '${table}'::regclass AND contype = 'p'`,
  );
  const indexes = await query(
    url,
    `SELECT indexrelid::regclass AS name, pg_get_indexdef(indexrelid) AS shape FROM pg_index WHERE indrelid = '${table}'::regclass AND NOT indisprimary`,
  );
  const statements = [
    "SET maintenance_work_mem = '1GB'; SET work_mem = '256MB'",
    ...keys.map(({ conname }) => `ALTER TABLE ${table} DROP CONSTRAINT ${conname}`),
    ...indexes.map(({ name }) => `DROP INDEX ${name}`),
    insert,
    ...keys.map(({ conname, shape }) => `ALTER TABLE ${table} ADD CONSTRAINT ${conname} ${shape}`),
    ...indexes.map(({ shape }) => shape as string),
  ];
  await query(url, statements.join(";\n"));
}

/** Copies of one daily job that is put through the API, due from one to twenty-four hours from now. */
export async function loadIdleJobs(url: string, api: Api, count: number): Promise<void> {
  await api.jobs.put({ name: "template", task: "probe", triggers: [{ every: "24h" }] });
  const next = await selectNumber(
    url,
    `UPDATE carillon_settings SET amount = amount + ${count} WHERE name = 'next-job' RETURNING amount`,
  );
  const numbers = `generate_series(${next - count}::bigint, ${next - 1}) n`;
  const id = `n * ${SHARDS} + n % ${SHARDS}`;
  await insertUnindexed(
    url,
    "carillon_jobs",
    `INSERT INTO carillon_jobs (job_group, name, id, version, definition, pool, task, paused, last_trigger, created_at, updated_at)
     SELECT job_group, 'idle-' || n, ${id}, version, replace(definition, '"template"', '"idle-' || n || '"'),
       pool, task, paused, last_trigger, created_at, updated_at
     FROM carillon_jobs, ${numbers} WHERE name = 'template'`,
  );
  await insertUnindexed(
    url,
    "carillon_triggers",
    `INSERT INTO carillon_triggers (job_id, number, name, version, ordinal, next_at, wake_at, anchor, paused)
     SELECT ${id}, number, name, version, ordinal, due, due, due, paused
     FROM carillon_triggers, ${numbers}, LATERAL (SELECT ${Date.now() + HOUR} + n * 7919 % ${23 * HOUR} AS due) d`,
  );
  await api.jobs.delete("template");
}

const BASE_36 = `CREATE FUNCTION pg_temp.base36(n bigint) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
  DECLARE digits text := '';
  BEGIN
    LOOP
      digits := substr('0123456789abcdefghijklmnopqrstuvwxyz', (n % 36)::int + 1, 1) || digits;
      n := n / 36;
      IF n = 0 THEN RETURN digits; END IF;
    END LOOP;
  END $$`;

const PHASES = 997;

/**
 * Gives every job `each` finished runs, stored in order of time as real ones are, and the counters to match. One run
 * in 50 failed, with an error and a log, and one in 100,003 was lost. The runs do not follow the jobs' schedules.
 */
export async function loadHistory(url: string, each: number): Promise<void> {
  const period = Math.floor(HISTORY_SPAN / each);
  const start = Date.now() - HISTORY_SPAN - 60_000;
  const error = JSON.stringify({ error: { name: "Error", message: "The ledger is locked" } });
  await insertUnindexed(
    url,
    "carillon_runs",
    `${BASE_36};
     CREATE TEMP TABLE subjects AS
       SELECT j.id / ${SHARDS} AS serial, j.id / ${SHARDS} % ${PHASES} AS phase, pg_temp.base36(j.id) AS job,
         pg_temp.base36(t.number) AS number, job_group, j.name, t.name AS trigger_name, pool, task
       FROM carillon_jobs j JOIN carillon_triggers t ON t.job_id = j.id;
     CREATE TEMP TABLE instants AS
       SELECT round, phase, due, lpad(pg_temp.base36(due), 9, '0') AS instant, pg_temp.base36(round + 1) AS ordinal
       FROM generate_series(0::bigint, ${each - 1}) round, generate_series(0::bigint, ${PHASES - 1}) phase,
         LATERAL (SELECT ${start} + round * ${period} + phase * ${period} / ${PHASES} AS due) d;
     CREATE INDEX ON subjects (phase); CREATE INDEX ON instants (due); ANALYZE subjects, instants;
     SET enable_sort = off;
     INSERT INTO carillon_runs (id, job_group, job_name, trigger_name, pool, task, state, scheduled_at, started_at,
       finished_at, attempt, executor, fence, detail, log)
     SELECT job || '-' || instant || '-' || number || '-' || ordinal, job_group, name, trigger_name, pool, task, state,
       due, due + 3, due + 5 + serial % 900, 1, '0123456789abcdef', round + 1,
       CASE WHEN state = 'failed' THEN '${error}' END,
       CASE WHEN state = 'failed' THEN '[{"attempt":1,"startedAt":' || due + 3 || ',"lines":[[1,"info","Opening the ledger"]]}]' END
     FROM instants JOIN subjects USING (phase),
       LATERAL (SELECT CASE WHEN (serial * ${each} + round) % 100003 = 0 THEN 'lost'
         WHEN (serial + round) % 50 = 0 THEN 'failed' ELSE 'succeeded' END AS state) s
     ORDER BY due;
     RESET enable_sort`,
  );
  await query(
    url,
    `UPDATE carillon_triggers SET ordinal = ${each};
     UPDATE carillon_jobs SET created_at = ${start}, updated_at = ${start};
     INSERT INTO carillon_counters (minute_at, node, pool, succeeded, failed, missed, started, lateness_sum, lateness_max, duration_sum)
     SELECT finished_at / 60000 * 60000, '0123456789abcdef', pool, COUNT(*) FILTER (WHERE state = 'succeeded'),
       COUNT(*) FILTER (WHERE state <> 'succeeded'), 0, COUNT(*), SUM(started_at - scheduled_at),
       MAX(started_at - scheduled_at), SUM(finished_at - started_at)
     FROM carillon_runs GROUP BY 1, pool`,
  );
}
