/**
 * What the two ends say before they trust each other; docs/internals/protocol.md is the specification. The dialler proves the
 * secret first, so whoever merely connects to a listener gets nothing to guess the secret against.
 */
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { z } from "zod";
import type { Logger } from "../runtime/logger.js";

export const VERSIONS = [1];
export const LINK_PATH = "/link";
export const NOT_OUR_PROTOCOL = "it does not speak Carillon's protocol";

const roleSchema = z.enum(["node", "executor"]);
export type LinkRole = z.output<typeof roleSchema>;

/** What a process brings to a handshake. */
export interface Party {
  /** Its own. */
  role: LinkRole;
  cluster: string;
  secrets: string[];
  logger: Logger;
}

// A proof joins its fields with line feeds, so no field may hold one.
const field = z.string().regex(/^\P{Cc}{1,1000}$/u);
const nonce = z.string().regex(/^[\da-f]{32,128}$/);

export const helloSchema = z.object({
  type: z.literal("hello"),
  versions: z.array(z.int()).max(100),
  role: roleSchema,
  cluster: field,
  address: field,
  nonce,
  /** The listener's nonce in the handshake of the link that this connection is to guard. */
  lifeline: nonce.optional(),
});
export const challengeSchema = z.object({ type: z.literal("challenge"), version: z.int(), role: roleSchema, nonce });
export const proofSchema = z.object({ type: z.literal("proof"), proof: field });
export const answerSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("welcome"), instance: field, advertised: field, proof: field }),
  z.object({ type: z.literal("directory"), addresses: z.array(field), proof: field }),
]);
export const tieSchema = z.object({ type: z.literal("tie") });
export const refusalSchema = z.object({ type: z.literal("refused"), code: field, reason: field });

export type Hello = z.output<typeof helloSchema>;
export type Challenge = z.output<typeof challengeSchema>;
export type HandshakeAnswer = z.output<typeof answerSchema>;
type Statement =
  | { type: "proof" }
  | { type: "welcome"; instance: string; advertised: string }
  | { type: "directory"; addresses: string[] };

/** One end will not work with the other. Unlike a broken connection, this does not mend by itself. */
export class Refusal extends Error {
  constructor(
    /** "version", "role", "cluster", "secret", "address" or "lifeline". */
    readonly code: string,
    reason: string,
  ) {
    super(reason);
  }
}

export function newNonce(): string {
  return randomBytes(16).toString("hex");
}

/** Signs and checks the statements of one handshake. */
export class Transcript {
  private readonly fields: (string | number)[];

  constructor(
    private readonly secrets: string[],
    hello: Hello,
    challenge: Challenge,
  ) {
    this.fields = [
      hello.versions.join(","),
      challenge.version,
      hello.role,
      challenge.role,
      hello.cluster,
      hello.address,
      hello.nonce,
      challenge.nonce,
      hello.lifeline ?? "",
    ];
  }

  sign<S extends Statement>(statement: S): S & { proof: string } {
    return { ...statement, proof: this.proof(this.secrets[0]!, statement) };
  }

  check(statement: Statement & { proof: string }): void {
    const given = Buffer.from(statement.proof);
    const fits = this.secrets.some((secret) => {
      const expected = Buffer.from(this.proof(secret, statement));
      return expected.length === given.length && timingSafeEqual(expected, given);
    });
    if (!fits) throw new Refusal("secret", "the secrets differ; give schedulers and executors the same secret");
  }

  private proof(secret: string, statement: Statement): string {
    const lines = ["carillon", statement.type, ...this.fields];
    if (statement.type === "welcome") lines.push(statement.instance, statement.advertised);
    if (statement.type === "directory") lines.push(...statement.addresses);
    return createHmac("sha256", secret).update(lines.join("\n")).digest("hex");
  }
}
