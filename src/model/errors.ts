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

/** Makes `instanceof` hold for this class's errors in every copy of the package that a process has. */
export function recogniseInEveryCopy(type: abstract new (...args: never[]) => Error, name: string): void {
  const mark = Symbol.for(`carillon.${name}`);
  Object.defineProperty(type.prototype, mark, { value: true });
  Object.defineProperty(type, Symbol.hasInstance, {
    value(this: unknown, value: unknown): boolean {
      // Subclasses inherit this method, and must not take every error of their parent for their own.
      return this === type ? mark in Object(value) : Function.prototype[Symbol.hasInstance].call(this, value);
    },
  });
}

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

  static {
    recogniseInEveryCopy(this, "error");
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
