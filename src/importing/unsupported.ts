import type { z } from "zod";
import { CarillonError } from "../model/errors.js";
import { validate } from "../model/validate.js";

/** Something that the other scheduler can hold and Carillon cannot. It is left out and reported, and the import goes on. */
export class Unsupported extends Error {}

/** What Carillon would refuse must not reach the file, where it would hold back every other job. */
export function mustFit(schema: z.ZodType, value: unknown): void {
  try {
    validate(schema, value);
  } catch (error) {
    throw error instanceof CarillonError ? new Unsupported(error.message.replaceAll("\n", "; ")) : error;
  }
}
