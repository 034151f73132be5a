export type ErrorCode =
  | "invalid"
  | "unauthorized"
  | "forbidden"
  | "not-found"
  | "conflict"
  | "too-large"
  | "unavailable"
  | "internal";

/** One fault in the input, and where it is. */
export interface Issue {
  path: (string | number)[];
  message: string;
}

// Registered, so that two copies of the package in one process agree on it.
const CARILLON_ERROR = Symbol.for("carillon.error");

/** Every error that Carillon raises on purpose. Its message is written for the user and holds no secret. */
export class CarillonError extends Error {
  override readonly name = "CarillonError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly issues: Issue[] = [],
  ) {
    super(message);
  }

  get [CARILLON_ERROR](): true {
    return true;
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return this === CarillonError ? CARILLON_ERROR in Object(value) : super[Symbol.hasInstance](value);
  }
}

const ISSUES_SHOWN = 10;

export function formatPath(path: Issue["path"]): string {
  return path.map((key, i) => (typeof key === "number" ? `[${key}]` : i === 0 ? key : `.${key}`)).join("");
}

export function invalidInput(issues: Issue[]): CarillonError {
  const shown = issues.slice(0, ISSUES_SHOWN);
  const lines = shown.map(({ path, message }) => (path.length > 0 ? `${formatPath(path)}: ${message}` : message));
  if (issues.length > shown.length) lines.push(`and ${issues.length - shown.length} more`);
  return new CarillonError("invalid", lines.join("\n"), shown);
}

/** The text of anything thrown. A refused connection to a name with several addresses has only inner messages. */
export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
