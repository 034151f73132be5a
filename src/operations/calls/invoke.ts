import { insertAuditRows } from "../../store/security/audit.js";
import type { Session } from "../../store/session.js";
import { requireAllGroups, requireGroups, requirePools, requireRole } from "./access.js";
import { validateInput } from "./bulk-input.js";
import { inCallersTransaction } from "./callers-transaction.js";
import type { Actor, AnyOperation, AuditEntry, Context, Services } from "./operation.js";

/**
 * A write whose work is due further ahead than this many milliseconds does not wake the node. One of the many polls
 * before then finds it, and a poll costs the same however many writes it finds.
 */
const WAKE_IF_DUE_WITHIN = 5000;

/** Data may be private, so the audit log keeps only an input's names and switches. */
function describeInput({ group, name, id, data: _data, ...rest }: Record<string, unknown>): AuditEntry[] {
  const simple = Object.entries(rest).filter(([, value]) => typeof value === "string" || value === true);
  const detail = simple.length > 0 ? (Object.fromEntries(simple) as Record<string, string>) : undefined;
  return [{ group: group as string | undefined, target: (name ?? id) as string | undefined, detail }];
}

export function createContext(
  services: Services,
  actor: Actor,
  name: string,
  input: Record<string, unknown> = {},
  transaction?: Session,
): Context {
  const writer =
    (patient: boolean): Context["write"] =>
    async (work, describe = () => describeInput(input), firstDue = () => -Infinity) => {
      const workAndAudit: typeof work = async (tx) => {
        const value = await work(tx);
        const rows = describe(value).map(({ group, target, detail, at }) => ({
          made_at: at ?? services.now(),
          actor: actor.name,
          operation: name,
          job_group: group ?? null,
          target: target ?? null,
          detail: detail === undefined ? null : JSON.stringify(detail),
        }));
        await insertAuditRows(tx, rows);
        return value;
      };
      if (transaction) return workAndAudit(transaction);
      const written = await services.db.transaction(workAndAudit, { patient });
      if (firstDue(written) < services.now() + WAKE_IF_DUE_WITHIN) services.written("now");
      return written;
    };
  return { ...services, actor, transaction, write: writer(true), writeUnlessLocked: writer(false) };
}

export interface Invocation {
  name: string;
  operation: AnyOperation;
  input: unknown;
  actor: Actor;
  transaction?: unknown;
  signal?: AbortSignal | undefined;
}

/** The checks that need no input, so that HTTP can refuse a call before it reads the body. */
export function admit(actor: Actor, name: string, { role, scope }: Pick<AnyOperation, "role" | "scope">): void {
  requireRole(actor, role, name);
  if (scope === "cluster") requireAllGroups(actor, name);
}

/** The one way in, for the library and for HTTP alike: authorise, validate, handle. */
export async function invoke(services: Services, call: Invocation): Promise<unknown> {
  const { name, operation, actor } = call;
  admit(actor, name, operation);
  const input = await validateInput(operation.input, call.input);
  if (actor.groups && typeof operation.scope === "function")
    requireGroups(actor, await operation.scope(input as never));
  if (actor.groups && operation.pools)
    await requirePools(services.db, actor, await operation.pools(input, services.db));

  if (call.transaction === undefined)
    return operation.handler(input, { ...createContext(services, actor, name, input), signal: call.signal });
  return inCallersTransaction(services, call.transaction, (borrowing, tx) =>
    operation.handler(input, createContext(borrowing, actor, name, input, tx)),
  );
}
