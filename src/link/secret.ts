import { CarillonError } from "../model/errors.js";

const SHORTEST = 16;

/** Several secrets, separated by commas, allow rotation: a process proves the first and accepts any. */
export function parseSecrets(secret: string | string[]): string[] {
  const secrets = [secret]
    .flat()
    .flatMap((list) => list.split(","))
    .map((each) => each.trim())
    .filter((each) => each !== "");
  if (secrets.length > 0 && secrets.every((each) => each.length >= SHORTEST)) return secrets;
  const subject = secrets.length > 1 ? "Each secret in the comma-separated list" : "The secret";
  throw new CarillonError(
    "invalid",
    `${subject} must have at least ${SHORTEST} characters. Make one with: openssl rand -hex 32`,
  );
}
