/**
 * Encrypts what the store and its backups must not reveal, with AES-256-GCM. The keys come from the cluster's secret.
 *
 * A text is encrypted once for each secret in the list. While the secret is being rotated, it can therefore be read
 * both by nodes that have only the old one and by nodes that have only the new one.
 */
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import type { Store } from "../store/open.js";

/** For the id of each key, the base64 of a nonce, an authentication tag and the ciphertext. */
export type Encrypted = Record<string, string>;

interface Key {
  id: string;
  bytes: Buffer;
}

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const newSecret = (): string => randomBytes(32).toString("hex");

function deriveKey(secret: string): Key {
  const derived = Buffer.from(hkdfSync("sha256", secret, "", "carillon stored secrets 1", 40));
  return { id: derived.toString("hex", 32), bytes: derived.subarray(0, 32) };
}

export class Keyring {
  private readonly keys: Key[];
  /** Stands in for the secret of a SQLite store whose processes have none. */
  private readonly keyFile: string | undefined;

  constructor(secrets: string[], { label, file }: Pick<Store, "label" | "file">) {
    this.keys = (secrets.length === 0 && label === "memory:" ? [newSecret()] : secrets).map(deriveKey);
    this.keyFile = file && `${file}.key`;
  }

  /** False without a secret on a database server, as its nodes then share nothing but the store itself. */
  get canEncrypt(): boolean {
    return this.keys.length > 0 || this.keyFile !== undefined;
  }

  /**
   * `context` is not hidden, but the text decrypts only with the same one. Call this inside a write transaction, which
   * keeps two processes from both creating the key file.
   */
  encrypt(text: string, context: string): Encrypted {
    if (this.currentKeys().length === 0) writeFileSync(this.keyFile!, `${newSecret()}\n`, { mode: 0o600, flush: true });
    const copies = this.currentKeys().map(({ id, bytes }) => {
      const nonce = randomBytes(NONCE_BYTES);
      const cipher = createCipheriv(CIPHER, bytes, nonce).setAAD(Buffer.from(context));
      const body = Buffer.concat([cipher.update(text), cipher.final()]);
      return [id, Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64")] as const;
    });
    return Object.fromEntries(copies);
  }

  /** Undefined if none of the keys is here, or the copy or its context has been altered. */
  decrypt(encrypted: Encrypted, context: string): string | undefined {
    const fits = ({ id }: Key): boolean => id in encrypted;
    const key = this.keys.find(fits) ?? this.readKeyFile().find(fits);
    if (!key) return undefined;
    try {
      const copy = Buffer.from(encrypted[key.id]!, "base64");
      const decipher = createDecipheriv(CIPHER, key.bytes, copy.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
      decipher.setAAD(Buffer.from(context)).setAuthTag(copy.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES));
      return Buffer.concat([decipher.update(copy.subarray(NONCE_BYTES + TAG_BYTES)), decipher.final()]).toString();
    } catch {
      return undefined;
    }
  }

  /** Whether there is a copy for each key that `encrypt` would use, and for no other. */
  isCurrent(encrypted: Encrypted): boolean {
    const keys = this.currentKeys();
    return (
      keys.every(({ id }) => id in encrypted) && Object.keys(encrypted).every((id) => keys.some((key) => key.id === id))
    );
  }

  private currentKeys(): Key[] {
    return this.keys.length > 0 ? this.keys : this.readKeyFile();
  }

  /** It is read each time, since another process may create it. */
  private readKeyFile(): Key[] {
    const secret = this.keyFile && existsSync(this.keyFile) && readFileSync(this.keyFile, "utf8").trim();
    return secret ? [deriveKey(secret)] : [];
  }
}
