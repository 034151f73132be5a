/** Limits on how many runs may be under way, or may start within a time. `limits.ts` has those on the size of input. */
import { z } from "zod";
import { nameSchema, positiveDurationSchema } from "./fields.js";
import { LIMITS } from "./limits.js";
import type { LimitOwner } from "./limit-label.js";

const amountSchema = z.int().max(LIMITS.limitAmount);

const limitSchema = z
  .strictObject({
    name: nameSchema.optional().describe("All work that gives this name shares one count"),
    concurrency: amountSchema.min(1).optional().describe("At most this many runs at once"),
    rate: amountSchema.min(1).optional().describe("At most this many starts within any stretch of `per`"),
    per: positiveDurationSchema.optional(),
    by: nameSchema.optional().describe("A field of `data`, each of whose values has a count of its own"),
  })
  .check(({ value: { concurrency, rate, per }, issues }) => {
    const refuse = (message: string, ...path: string[]): void =>
      void issues.push({ code: "custom", message, path, input: undefined });
    if (issues.length > 0) return;
    if (concurrency !== undefined && rate !== undefined)
      refuse("has both concurrency and rate; write them as two limits");
    else if (concurrency === undefined && rate === undefined) refuse("needs concurrency, or rate with per");
    else if (rate !== undefined && per === undefined) refuse("is required with rate, such as 1s or 1h", "per");
    else if (rate === undefined && per !== undefined) refuse("goes with rate, not with concurrency", "per");
  });

export type Limit = z.output<typeof limitSchema>;

/** Limits with equal identities share their counts. The amount is no part of it, so a change of that forgets nothing. */
export function identityOf({ name, rate, per, by }: Limit, owner?: LimitOwner): string {
  const kind = rate === undefined ? "concurrency" : "rate";
  return name === undefined
    ? `${kind}\n${by ?? ""}\n${per ?? ""}\n${owner?.pool ?? ""}\n${owner?.task ?? ""}\n${owner?.group ?? ""}\n${owner?.job ?? ""}`
    : `${kind}\n${name}`;
}

export const limitsSchema = z
  .array(limitSchema)
  .max(LIMITS.limitsPerRun)
  .check(({ value, issues }) => {
    const identities = value.map((limit) => identityOf(limit));
    const repeat = identities.findIndex((each, i) => identities.indexOf(each) < i);
    if (repeat < 0) return;
    const message = `counts the same as limit ${identities.indexOf(identities[repeat]!)}; keep one, or give each a name of its own`;
    issues.push({ code: "custom", message, path: [repeat], input: undefined });
  });

/** What an operator has put in the place of a named limit's amounts. */
export const overrideSchema = z.strictObject({
  concurrency: amountSchema.min(0).optional().describe("0 lets nothing start"),
  rate: amountSchema.min(0).optional().describe("How many runs may start within `per`"),
  per: positiveDurationSchema.optional().describe("The declared one if left out"),
});

export type LimitOverride = z.output<typeof overrideSchema>;

export type LimitOverrides = ReadonlyMap<string, LimitOverride>;

/** The same object if no override applies. */
export function withOverride(limit: Limit, overrides: LimitOverrides): Limit {
  const override = limit.name === undefined ? undefined : overrides.get(limit.name);
  if (override?.[limit.rate === undefined ? "concurrency" : "rate"] === undefined) return limit;
  return limit.rate === undefined
    ? { ...limit, concurrency: override.concurrency }
    : { ...limit, rate: override.rate, per: override.per ?? limit.per };
}

/** A limit as users are shown it, with any override applied. */
export const limitFields = {
  label: z.string().describe("Its name, or else the task or job whose runs it counts"),
  name: z.string().optional(),
  concurrency: z.int().optional(),
  rate: z.int().optional(),
  per: z.string().optional(),
  by: z.string().optional(),
};

export const usedField = z.int().describe("Runs under way or, for a rate, starts within the last `per`");

export const fullLimitSchema = z.object({
  ...limitFields,
  key: z.string().nullable().optional().describe("The run's value of `by`; null if its data has none"),
  used: usedField,
});

/** A limit that keeps some run from starting now. */
export type FullLimit = z.output<typeof fullLimitSchema>;
