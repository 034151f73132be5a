import { z } from "zod";
import {
  checkDestination,
  DESTINATION_TYPES,
  destinationFields,
  type DestinationInput,
  MOST_DESTINATIONS,
} from "../../alerts/destination.js";
import { destinationStatusSchema, recordStatus, statusOf } from "../../alerts/destination-status.js";
import { summarise } from "../../alerts/digest.js";
import type { Keyring } from "../../alerts/keyring.js";
import { viewAlert } from "../../alerts/lifecycle.js";
import { readStored } from "../../alerts/notes.js";
import { DELIVERY_STATES, digestOf, messageId, retryMessagesNow } from "../../alerts/outbox.js";
import { send } from "../../alerts/send.js";
import {
  CANNOT_DECRYPT,
  decryptDestination,
  encryptDestination,
  parseDestination,
  readDestinations,
  type StoredDestination,
} from "../../alerts/stored-destinations.js";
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
  group: nameSchema.optional().describe("Only those in this group"),
  job: nameSchema.optional().describe("Only those of the job with this name"),
  kind: z.enum(ALERT_KINDS).optional().describe("Only those of this kind"),
  ...pageFields,
});
const deliveriesInput = z.strictObject({
  destination: nameSchema.optional().describe("Only those for this destination"),
  ...pageFields,
});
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

const destinationViewSchema = z.object({
  name: z.string(),
  type: z.enum(DESTINATION_TYPES),
  server: z.string().describe("The URL's scheme, host and port. The rest may be secret, and is never shown"),
  from: z.string().optional(),
  to: z.array(z.string()).optional(),
  groups: z.array(z.string()).optional(),
  kinds: z.array(z.enum(ALERT_KINDS)).optional(),
  dashboard: z.string().optional(),
  every: z.string().optional(),
  secrets: z
    .enum(["encrypted", "unencrypted", "unreadable"])
    .describe("How its URL and secret are stored. `unreadable` if the node that answers lacks their key"),
  updatedAt: timeSchema,
  status: destinationStatusSchema,
});

function viewDestination(
  stored: StoredDestination,
  keyring: Keyring,
  now: number,
): z.output<typeof destinationViewSchema> {
  const { type, server, from, to, groups, kinds, dashboard, every } = stored.settings;
  return {
    name: stored.name,
    type,
    server,
    ...(to && { from, to: [to].flat() }),
    ...(groups && { groups }),
    ...(kinds && { kinds }),
    ...(dashboard && { dashboard }),
    ...(every && { every }),
    secrets:
      "plain" in stored.secrets ? "unencrypted" : decryptDestination(stored, keyring) ? "encrypted" : "unreadable",
    updatedAt: isoTime(stored.updated_at),
    status: statusOf(stored, now),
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
    summary: "List where alerts go, without secrets, and whether each works.",
    role: "admin",
    route: "GET /alerts/destinations",
    input: z.strictObject({}),
    output: z.array(destinationViewSchema),
    scope: "cluster",
    args: () => ({}),
    handler: async (_input, { db, keyring, now }) =>
      (await readDestinations(db)).map((each) => viewDestination(each, keyring, now())),
  }),

  putDestination: operation({
    summary: "Create or replace a webhook, email, chat or heartbeat destination.",
    role: "admin",
    route: "PUT /alerts/destinations/:name",
    input: z.strictObject({ name: nameSchema, ...destinationFields }).check(checkDestination),
    output: destinationViewSchema,
    scope: "cluster",
    args: (name: string, destination: DestinationInput) => ({ ...destination, name }),
    handler: ({ name, ...destination }, { write, now, keyring }) =>
      write(
        async (tx) => {
          await lockAlerts(tx);
          const others = (await readDestinations(tx)).filter((each) => each.name !== name);
          if (others.length >= MOST_DESTINATIONS)
            throw new CarillonError("too-large", `the limit is ${MOST_DESTINATIONS} alert destinations`);
          const at = now();
          const definition = encryptDestination(name, destination, keyring);
          const untried = { tried_at: null, error: null, failing_since: null };
          const row = {
            name,
            definition,
            updated_at: at,
            due_at: destination.type === "heartbeat" ? at : null,
            ...untried,
          };
          await saveDestination(tx, row);
          await retryMessagesNow(tx, name, at);
          return viewDestination(parseDestination(row)!, keyring, at);
        },
        ({ name: target, secrets: _secrets, updatedAt: _updatedAt, status: _status, ...detail }) => [
          { target, detail },
        ],
      ),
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
        name === undefined ? each.settings.type !== "heartbeat" : each.name === name,
      );
      if (name !== undefined && chosen.length === 0) throw missing(name);
      // It changes no setting, but belongs in the audit log.
      await context.write(async () => {});
      const at = context.now();
      return Promise.all(
        chosen.map(async (stored) => {
          const destination = decryptDestination(stored, context.keyring);
          const message = { id: messageId(at), cluster: undefined, at, digest: undefined };
          const failure = destination ? await send(destination, message) : { reason: CANNOT_DECRYPT };
          // Another node may have the key that this one lacks.
          if (destination) await recordStatus(context.db, stored.name, at, failure);
          return { destination: stored.name, ok: !failure, error: failure?.reason ?? null };
        }),
      );
    },
  }),
};
