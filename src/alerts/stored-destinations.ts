/**
 * Destinations as the store holds them. The URL and the signing secret are encrypted. The other settings are not, so a
 * node without the key can still list a destination and queue messages for it.
 */
import { CarillonError } from "../model/errors.js";
import type { Logger } from "../runtime/logger.js";
import { readDestinationRows, saveDefinition } from "../store/alerts/destinations.js";
import { lockAlerts } from "../store/alerts/lock.js";
import type { Database } from "../store/database.js";
import type { Session } from "../store/session.js";
import type { DestinationRow } from "../store/tables.js";
import type { Destination, DestinationSecrets, DestinationSettings } from "./destination.js";
import type { Encrypted, Keyring } from "./keyring.js";
import { readStored } from "./notes.js";

export interface StoredDestination extends Omit<DestinationRow, "definition"> {
  settings: DestinationSettings;
  /** Plain as 0.1.0 stored them, until a node that has a key starts. */
  secrets: { encrypted: Encrypted } | { plain: DestinationSecrets };
}

export const CANNOT_DECRYPT =
  "its URL cannot be decrypted: give the scheduler the CARILLON_SECRET (or SQLite's .key file) that it was set with, or set it again";

/** Binds the secrets to their row, so that altering a setting such as `ca` in the store cannot divert them. */
const contextOf = (name: string, settings: DestinationSettings): string => JSON.stringify([name, settings]);

function split({ url, secret, ...others }: Destination): [DestinationSettings, DestinationSecrets] {
  const { protocol, host } = new URL(url);
  return [
    { ...others, server: `${protocol}//${host}` },
    { url, secret },
  ];
}

/** The text to store. Call it while holding the alerts' lock. */
export function encryptDestination(name: string, destination: Destination, keyring: Keyring): string {
  if (!keyring.canEncrypt) {
    throw new CarillonError(
      "invalid",
      "Alert destinations are encrypted with the cluster's secret, and this process has none. Give every scheduler the same CARILLON_SECRET; make one with: openssl rand -hex 32",
    );
  }
  const [settings, secrets] = split(destination);
  return JSON.stringify({ settings, encrypted: keyring.encrypt(JSON.stringify(secrets), contextOf(name, settings)) });
}

export function decryptDestination(
  { name, settings, secrets }: StoredDestination,
  keyring: Keyring,
): Destination | undefined {
  const { server: _server, ...others } = settings;
  if ("plain" in secrets) return { ...others, ...secrets.plain };
  const text = keyring.decrypt(secrets.encrypted, contextOf(name, settings));
  return text === undefined ? undefined : { ...others, ...(JSON.parse(text) as DestinationSecrets) };
}

/** Undefined if the row is damaged. */
export function parseDestination({ definition, ...row }: DestinationRow): StoredDestination | undefined {
  const stored = readStored<Partial<Destination & { settings: DestinationSettings; encrypted: Encrypted }>>(definition);
  if (stored?.settings && stored.encrypted)
    return { ...row, settings: stored.settings, secrets: { encrypted: stored.encrypted } };
  if (!URL.canParse(stored?.url ?? "")) return undefined;
  const [settings, plain] = split(stored as Destination);
  return { ...row, settings, secrets: { plain } };
}

export async function readDestinations(session: Session): Promise<StoredDestination[]> {
  return (await readDestinationRows(session)).flatMap((row) => parseDestination(row) ?? []);
}

/**
 * Encrypts every destination for exactly the keys that this node has. Each node does so when it starts, which is what
 * carries destinations through a rotation of the secret, and takes them out of the old secret's reach at its end.
 */
export async function reencryptDestinations(db: Database, keyring: Keyring, logger: Logger): Promise<void> {
  const isStale = ({ secrets }: StoredDestination): boolean =>
    "plain" in secrets || !keyring.isCurrent(secrets.encrypted);
  const stale = (await readDestinations(db)).filter(isStale);
  for (const stored of stale) {
    const { name } = stored;
    if (!decryptDestination(stored, keyring)) {
      logger.warn(
        { destination: name },
        `This node cannot send to the alert destination ${name}, as ${CANNOT_DECRYPT}`,
      );
    } else if (!keyring.canEncrypt) {
      logger.warn({ destination: name }, `The alert destination ${name} is stored unencrypted; set CARILLON_SECRET`);
    }
  }
  if (stale.length === 0 || !keyring.canEncrypt) return;
  await db.transaction(async (tx) => {
    await lockAlerts(tx);
    for (const stored of (await readDestinations(tx)).filter(isStale)) {
      const destination = decryptDestination(stored, keyring);
      if (destination) await saveDefinition(tx, stored.name, encryptDestination(stored.name, destination, keyring));
    }
  });
}
