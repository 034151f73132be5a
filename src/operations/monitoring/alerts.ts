import { z } from "zod";
import {
  checkDestination,
  destinationFields,
  type DestinationInput,
  destinationViewSchema,
  MOST_DESTINATIONS,
  readDestinations,
  viewDestination,
} from "../../alerts/destination.js";
import { summarise } from "../../alerts/digest.js";
import { viewAlert } from "../../alerts/lifecycle.js";
import { readStored } from "../../alerts/notes.js";
import { DELIVERY_STATES, digestOf, messageId, retryMessagesNow } from "../../alerts/outbox.js";
import { send } from "../../alerts/send.js";
import { ALERT_KINDS, alertSchema } from "../../model/alert.js";
import { CarillonError } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { isoTime, timeSchema } from "../../model/run.js";
import { countOpenAlerts, listOpenAlerts } from "../../store/alerts/alerts.js";
import { deleteDeliveries, listDeliveries } from "../../store/alerts/deliveries.js";
import { deleteDestination, saveDestination } from "../../store/alerts/destinations.js";
import { lockAlerts } from "../../store/alerts/lock.js";
import type { DeliveryRow } from "../../store/tables.js";
import { mayTouch, requireGroups } from "../calls/access.js";
import { type Actor, operation } from "../calls/operation.js";
import { cutPage, pageFields, pageSchema, readCursor } from "../calls/paging.js";

const listInput = z.strictObject({
  group: nameSchema.optional(),
  job: nameSchema.optional(),
  kind: z.enum(ALERT_KINDS).optional(),
  ...pageFields,
});
const deliveriesInput = z.strictObject({ destination: nameSchema.optional(), ...pageFields });
const idSchema = z.string().regex(/^[\w-]{1,64}$/);

const deliverySchema = z.object({
  id: z.string().describe("The `webhook-id`, or the start of the email's Message-ID"),
  destination: z.string(),
  state: z.enum(DELIVERY_STATES),
  summary: z.string(),
  attempts: z.int(),
  error: z.string().nullable().describe("Why the latest attempt failed"),
  createdAt: timeSchema,
  triedAt: timeSchema.nullable(),
  nextAttemptAt: timeSchema.nullable(),
});

function viewDelivery(row: DeliveryRow): z.output<typeof deliverySchema> {
  return {
    id: row.id,
    destination: row.destination,
    state: row.state as (typeof DELIVERY_STATES)[number],
    summary: summarise(digestOf(row)),
    attempts: row.attempts,
    error: readStored<string | null>(row.error ?? "null") ?? null,
    createdAt: isoTime(row.created_at),
    triedAt: isoTime(row.tried_at),
    nextAttemptAt: isoTime(row.due_at),
  };
}

/** A message is shown only to those who may see every group in it. */
function maySee(actor: Actor, row: DeliveryRow): boolean {
  return !actor.groups || (digestOf(row).groups?.every((group) => mayTouch(actor, group)) ?? false);
}

const missing = (name: string): CarillonError =>
  new CarillonError("not-found", `there is no alert destination "${name}"`);

export const alerts = {
  list: operation({
    summary: "List the open alerts, newest first.",
    role: "viewer",
    route: "GET /alerts",
    input: listInput,
    output: pageSchema(alertSchema).extend({ total: z.int().describe("On all pages together") }),
    scope: "handler",
    args: (filter?: z.input<typeof listInput>) => ({ ...filter }),
    async handler({ group, job, kind, limit, cursor }, { db, actor }) {
      if (group !== undefined) requireGroups(actor, [group]);
      const filter = { groups: group === undefined ? (actor.groups ?? undefined) : [group], job, kind };
      const last = readCursor(cursor, z.tuple([z.int(), idSchema, idSchema]));
      const rows = await listOpenAlerts(db, filter, last, limit + 1);
      const total = await countOpenAlerts(db, filter);
      const [page, next] = cutPage(rows, limit, (row) => [row.opened_at, row.subject, row.kind]);
      return { items: page.map(viewAlert), cursor: next, total };
    },
  }),

  deliveries: operation({
    summary: "List recent alert messages and what became of them, newest first.",
    role: "viewer",
    route: "GET /alerts/deliveries",
    input: deliveriesInput,
    output: pageSchema(deliverySchema),
    scope: "handler",
    args: (filter?: z.input<typeof deliveriesInput>) => ({ ...filter }),
    async handler({ destination, limit, cursor }, { db, actor }) {
      const visible: DeliveryRow[] = [];
      const size = actor.groups ? Math.max(limit + 1, 200) : limit + 1;
      let before = readCursor(cursor, idSchema);
      do {
        const rows = await listDeliveries(db, destination, before, size);
        visible.push(...rows.filter((row) => maySee(actor, row)));
        before = rows[size - 1]?.id;
      } while (before && visible.length <= limit);
      const [page, next] = cutPage(visible, limit, (row) => row.id);
      return { items: page.map(viewDelivery), cursor: next };
    },
  }),

  destinations: operation({
    summary: "List where alerts go, without secrets.",
    role: "admin",
    route: "GET /alerts/destinations",
    input: z.strictObject({}),
    output: z.array(destinationViewSchema),
    scope: "cluster",
    args: () => ({}),
    handler: async (_input, { db }) => (await readDestinations(db)).map(viewDestination),
  }),

  putDestination: operation({
    summary: "Create or replace a webhook, email or heartbeat destination.",
    role: "admin",
    route: "PUT /alerts/destinations/:name",
    input: z.strictObject({ name: nameSchema, ...destinationFields }).check(checkDestination),
    output: destinationViewSchema,
    scope: "cluster",
    args: (name: string, destination: DestinationInput) => ({ ...destination, name }),
    async handler({ name, ...definition }, context) {
      const now = context.now();
      const row = { name, definition, updated_at: now, due_at: definition.type === "heartbeat" ? now : null };
      const view = viewDestination(row);
      const { name: _name, updatedAt: _updatedAt, ...detail } = view;
      await context.write(
        async (tx) => {
          await lockAlerts(tx);
          const others = (await readDestinations(tx)).filter((each) => each.name !== name);
          if (others.length >= MOST_DESTINATIONS)
            throw new CarillonError("too-large", `the limit is ${MOST_DESTINATIONS} alert destinations`);
          await saveDestination(tx, { ...row, definition: JSON.stringify(definition) });
          await retryMessagesNow(tx, name, now);
        },
        () => [{ target: name, detail }],
      );
      return view;
    },
  }),

  deleteDestination: operation({
    summary: "Delete a destination, with its messages, sent or not.",
    role: "admin",
    route: "DELETE /alerts/destinations/:name",
    input: z.strictObject({ name: nameSchema }),
    output: z.null(),
    scope: "cluster",
    args: (name: string) => ({ name }),
    handler: ({ name }, context) =>
      context.write(async (tx) => {
        await lockAlerts(tx);
        if (!(await deleteDestination(tx, name))) throw missing(name);
        await deleteDeliveries(tx, name);
        return null;
      }),
  }),

  test: operation({
    summary: "Send a test message now to one destination, or to all but the heartbeats.",
    role: "admin",
    route: "POST /alerts/test",
    input: z.strictObject({ name: nameSchema.optional() }),
    output: z.array(z.object({ destination: z.string(), ok: z.boolean(), error: z.string().nullable() })),
    scope: "cluster",
    args: (name?: string) => ({ name }),
    async handler({ name }, context) {
      const chosen = (await readDestinations(context.db)).filter((each) =>
        name === undefined ? each.definition.type !== "heartbeat" : each.name === name,
      );
      if (name !== undefined && chosen.length === 0) throw missing(name);
      // It changes nothing, but belongs in the audit log.
      await context.write(async () => {});
      const at = context.now();
      return Promise.all(
        chosen.map(async ({ name: destination, definition }) => {
          const failure = await send(definition, { id: messageId(at), cluster: undefined, at, digest: undefined });
          return { destination, ok: !failure, error: failure?.reason ?? null };
        }),
      );
    },
  }),
};
