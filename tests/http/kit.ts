import { onTestFinished } from "vitest";
import { PATH_FIELD } from "../../src/http/paths.js";
import { API_ROOT, routeOf } from "../../src/http/wire.js";
import { type ClusterEvent, type Client, connect, type SchedulerOptions, task } from "../../src/index.js";
import type { AnyOperation } from "../../src/operations/calls/operation.js";
import { launch } from "../../src/node/start.js";

export const ADMIN_TOKEN = "the-first-admin-token-0123456789";

/** Returns its data, or fails if the data says `fail`. */
export const echo = task<any>("echo", async ({ data, log }) => {
  log.info(JSON.stringify(data));
  if (data.fail) throw new Error(data.fail);
  return data;
});

export function recordingLogger() {
  const lines: string[] = [];
  const record = (fields: object, message: string) => void lines.push(`${message} ${JSON.stringify(fields)}`);
  return { lines, logger: { debug: record, info: record, warn: record, error: record } };
}

/** A scheduler on a free port, with an admin's client. */
export async function serve(options: SchedulerOptions = {}) {
  const { lines, logger } = recordingLogger();
  const defaults = { store: "memory:", listen: "0", adminToken: ADMIN_TOKEN, tasks: [echo], logger };
  const { scheduler, node } = await launch({ ...defaults, ...options });
  onTestFinished(() => scheduler.stop());
  const url = scheduler.url!;
  return {
    scheduler,
    node,
    url,
    lines,
    admin: connect({ url, token: ADMIN_TOKEN, ca: options.ca }),
    as: async (role: "viewer" | "operator" | "admin", groups?: string[], pools?: string[]) => {
      const { secret, id } = await scheduler.tokens.create({ name: `a ${role}`, numbered: true, role, groups, pools });
      return Object.assign(connect({ url, token: secret }), { secret, id });
    },
    /** `route` is a method and a whole path. */
    call: async (route: string, given?: unknown, token: string | null = ADMIN_TOKEN) => {
      const [method, path] = route.split(" ");
      const response = await fetch(url + path, {
        method,
        headers: token === null ? {} : { authorization: `Bearer ${token}` },
        body: typeof given === "string" || given instanceof Buffer ? given : JSON.stringify(given),
      });
      const text = await response.text();
      const isJson = text && response.headers.get("content-type")?.includes("json");
      return { status: response.status, headers: response.headers, text, body: isJson ? JSON.parse(text) : undefined };
    },
  };
}

/** The arguments of `call` that give an operation those of `fields` that it takes. */
export function requestOf(operation: AnyOperation, fields: Record<string, any>): [route: string, body: unknown] {
  const { method, path, pathFields, hasBody } = routeOf(operation);
  const rest = Object.entries(fields).filter(
    ([name, value]) => name in operation.input.shape && !pathFields.includes(name) && value !== undefined,
  );
  const filled = API_ROOT + path.replace(PATH_FIELD, (_, name) => encodeURIComponent(fields[name] ?? "0"));
  return hasBody
    ? [`${method} ${filled}`, Object.fromEntries(rest)]
    : [`${method} ${filled}?${new URLSearchParams(rest).toString()}`, undefined];
}

/** Collects a client's events. `ended` resolves to the error that ended them, if one did. */
export async function listenTo(client: Client) {
  const abort = new AbortController();
  const stream = client.events({ signal: abort.signal });
  const events = [(await stream.next()).value as ClusterEvent];
  const ended = (async () => {
    for await (const event of stream) events.push(event);
  })().catch((error: unknown) => error);
  onTestFinished(() => abort.abort());
  return { events, ended, abort, told: () => events.map(summary) };
}

export function summary(event: ClusterEvent): string {
  if (event.type === "change") return `${event.change.operation} ${event.change.target}`;
  if (event.type === "run:finished") return `${event.run.state} ${event.run.job ?? event.run.id}`;
  if ("node" in event) return `${event.type} ${event.node.label}`;
  return "executor" in event ? `${event.type} ${event.executor.pool}` : event.type;
}
