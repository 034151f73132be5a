/** The secret of an API token: what one may look like, how one is made, and how it is stored. */
import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";

const SHORTEST_SEED = 16;

/**
 * It is trimmed, as one read from a file ends in a newline. The type check is custom because the usual error shows the
 * value.
 */
export const secretSchema = z
  .custom<string>((value) => typeof value === "string", "must be text")
  .transform((text) => text.trim())
  .refine((text) => /^[!-~]{0,1024}$/.test(text), "must be up to 1024 ASCII letters, digits and signs, with no space");

export const seedSchema = secretSchema.refine(
  (text) => text.length >= SHORTEST_SEED,
  `must have at least ${SHORTEST_SEED} characters. Make one with: openssl rand -hex 32`,
);

export const newSecret = (): string => `carillon_${randomBytes(32).toString("hex")}`;

/** Secrets are random, not passwords, so a slow hash would add nothing. */
export const hashSecret = (secret: string): string => createHash("sha256").update(secret).digest("hex");
