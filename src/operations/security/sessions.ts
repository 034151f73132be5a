/** The sessions of people who came in through single sign-on. Every request reads its row, so an end holds on every node. */
import { z } from "zod";
import type { Encrypted } from "../../alerts/keyring.js";
import { CarillonError } from "../../model/errors.js";
import { nameSchema } from "../../model/fields.js";
import { randomId } from "../../model/ids.js";
import { isoTime, timeSchema } from "../../model/run.js";
import {
  deleteSessionRows,
  insertSessionRow,
  listSessionRows,
  readSessionRow,
  type SessionRow,
} from "../../store/security/sessions.js";
import { createContext } from "../calls/invoke.js";
import {
  type Actor,
  type AuditEntry,
  type Context,
  noInput,
  operation,
  type Role,
  ROLES,
  type Services,
} from "../calls/operation.js";
import { hideCause, storedActor } from "./authenticate.js";
import { hashSecret, newSecret } from "./secrets.js";

/** Whom the provider has vouched for, and what the rules give them. */
export interface SignIn {
  name: string;
  role: Role;
  groups: string[] | undefined;
  /** The provider's lasting id for the person. */
  subject: string;
  /** The fingerprints of the rules that gave the role and the groups. */
  rules: string[];
  /** The provider asks for it back at sign-out. */
  idToken: string;
}

type StoredSignIn = Pick<SignIn, "subject" | "rules"> & { idToken: Encrypted | undefined };

const signInOf = (row: SessionRow): StoredSignIn => JSON.parse(row.sign_in) as StoredSignIn;

const sessionSchema = z
  .object({
    id: z.string(),
    name: z.string(),
    subject: z.string().describe("The provider's id for the person"),
    role: z.enum(ROLES),
    groups: z.array(z.string()).nullable().describe("The only job groups that they may see or touch; null for all"),
    createdAt: timeSchema,
    expiresAt: timeSchema,
  })
  .meta({ id: "Session" });

export type SignOnSession = z.output<typeof sessionSchema>;

function viewSession(row: SessionRow): SignOnSession {
  return {
    id: row.id,
    name: row.name,
    subject: signInOf(row).subject,
    role: row.role as Role,
    groups: JSON.parse(row.job_groups ?? "null") as string[] | null,
    createdAt: isoTime(row.created_at),
    expiresAt: isoTime(row.expires_at),
  };
}

function actorOf(row: SessionRow): Actor {
  const { id, name, role, groups } = viewSession(row);
  return { name, role, groups: groups ?? undefined, session: { id, expiresAt: row.expires_at } };
}

function describeSession(row: SessionRow): AuditEntry {
  const { id, name, subject, role, groups } = viewSession(row);
  return { target: name, detail: { id, subject, role, groups } };
}

async function endSessions({ write }: Context, rows: SessionRow[]): Promise<void> {
  const hashes = rows.map((row) => row.hash);
  await write(
    (tx) => deleteSessionRows(tx, hashes),
    (deleted) => (deleted > 0 ? rows.map(describeSession) : []),
  );
}

/** Resolves to the secret for the browser's cookie. */
export async function startSession(services: Services, signIn: SignIn, length: number): Promise<string> {
  const { name, role, groups, subject, rules, idToken } = signIn;
  const [secret, id, now] = [newSecret(), randomId(), services.now()];
  const { keyring } = services;
  await createContext(services, { name, role }, "sessions.start").write(
    async (tx) => {
      const stored: StoredSignIn = {
        subject,
        rules,
        idToken: keyring.canEncrypt ? keyring.encrypt(idToken, id) : undefined,
      };
      const row: SessionRow = {
        hash: hashSecret(secret),
        id,
        name,
        role,
        job_groups: groups ? JSON.stringify(groups) : null,
        sign_in: JSON.stringify(stored),
        created_at: now,
        expires_at: now + length,
      };
      await insertSessionRow(tx, row);
      return row;
    },
    (row) => [describeSession(row)],
  );
  return secret;
}

/** A session holds only while every rule that it rests on is among `presentRules`, so that a narrower rule acts at once. */
export function authenticateSession(
  { db, now }: Services,
  secret: string,
  presentRules: ReadonlySet<string>,
): Promise<Actor> {
  return storedActor(async () => {
    const row = await readSessionRow(db, hashSecret(secret), now()).catch(hideCause);
    if (row && signInOf(row).rules.every((rule) => presentRules.has(rule))) return actorOf(row);
    throw new CarillonError("unauthorized", "your session has ended");
  });
}

/** Ends the session that has this secret, if there is one, and gives its ID token if that can be read. */
export async function endOwnSession(
  services: Services,
  secret: string,
): Promise<{ idToken: string | undefined } | undefined> {
  const row = await readSessionRow(services.db, hashSecret(secret), services.now()).catch(hideCause);
  if (!row) return undefined;
  await endSessions(createContext(services, actorOf(row), "sessions.end"), [row]);
  const { idToken } = signInOf(row);
  return { idToken: idToken && services.keyring.decrypt(idToken, row.id) };
}

export const sessions = {
  list: operation({
    summary: "List the sessions of people who are signed in through single sign-on, oldest first.",
    role: "admin",
    route: "GET /sessions",
    ...noInput,
    output: z.array(sessionSchema),
    scope: "cluster",
    handler: async (_input, { db, now }) => (await listSessionRows(db, now())).map(viewSession),
  }),

  end: operation({
    summary: "End a session, or all of one person's, at once and on every node.",
    role: "admin",
    route: "DELETE /sessions/:id",
    input: z.strictObject({ id: nameSchema.describe("A session's id, or a person's name") }),
    output: z.array(sessionSchema),
    scope: "cluster",
    args: (session: string | { id: string }) => ({ id: typeof session === "string" ? session : session?.id }),
    async handler({ id }, context) {
      const rows = (await listSessionRows(context.db, context.now())).filter((row) => row.id === id || row.name === id);
      if (rows.length === 0) throw new CarillonError("not-found", `no session has the id or the name "${id}"`);
      await endSessions(context, rows);
      return rows.map(viewSession);
    },
  }),
};
