/** Sessions of single sign-on, and the lock under which a token's name is checked. */
import type { Session } from "../session.js";
import { table } from "../table.js";
import { settings } from "./001-initial.js";
import { createTable } from "./steps.js";

export const breaking = false;

/** By the hash of the secret in the browser's cookie. `sign_in` holds what the provider said, as JSON. */
export const sessions = table({
  name: "sessions",
  columns: {
    hash: "id",
    id: "id",
    name: "name",
    role: "id",
    job_groups: "text?",
    sign_in: "text",
    created_at: "bigint",
    expires_at: "bigint",
  },
  key: ["hash"],
});

export async function apply(tx: Session): Promise<void> {
  await createTable(tx, sessions);
  await tx.insert(settings, [{ name: "tokens-lock", amount: null, content: null }], {});
}
