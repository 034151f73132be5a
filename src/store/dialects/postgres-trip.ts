/**
 * Several statements in one trip to PostgreSQL. They end with a single Sync message, so the server answers them together,
 * and passes over all that follow one which fails. The driver's own pipelining would go on to run those.
 */
import pg from "pg";
import type { AnyRow, Reply } from "./dialect.js";

export interface TripStatement {
  /** The prepared statement that has this text; the empty name is for one that is not kept. */
  name: string;
  /** Undefined if the server has it already. */
  text: string | undefined;
  values: (Buffer | string | null)[];
}

/** With an `error`, the replies are those of the statements before the one that failed. */
export type TripEnd = (replies: Reply[], error?: Error) => void;

// Every number stored fits a double. These are our own, so that an application's use of `pg` is left alone.
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.NUMERIC, Number);

interface Column {
  name: string;
  parse: (text: string) => unknown;
  /** What the latest row had, as it was sent and as it was read. */
  text: string | null;
  value: unknown;
}

/** The driver calls the methods whose names start with `handle`, as it does for a cursor. */
export class Trip implements pg.Submittable {
  /** The driver sets this if the application has given it a default `query_timeout`. Calling it stops that timer. */
  callback: (() => void) | undefined;
  private readonly replies: Reply[] = [];
  private columns: Column[] = [];
  private blankRow: AnyRow = {};
  private rows: AnyRow[] = [];

  /** `unwanted` names the prepared statements to remove first. */
  constructor(
    private readonly statements: TripStatement[],
    private readonly unwanted: string[],
    private readonly onEnd: TripEnd,
  ) {}

  submit(connection: pg.Connection): void {
    connection.stream.cork();
    for (const name of this.unwanted) connection.close({ type: "S", name }, true);
    for (const { name, text, values } of this.statements) {
      if (text !== undefined) connection.parse({ name, text, types: [] }, true);
      connection.bind({ statement: name, values }, true);
      connection.describe({ type: "P" }, true);
      connection.execute(null, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
    this.columns = fields.map(({ name, dataTypeID }) => ({
      name,
      parse: types.getTypeParser(dataTypeID, "text") as unknown as Column["parse"],
      text: null,
      value: null,
    }));
    // Copies of one object share its shape, which keeps the code that reads them quick.
    this.blankRow = Object.fromEntries(fields.map(({ name }) => [name, null]));
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const row = { ...this.blankRow };
    for (let i = 0; i < fields.length; i++) {
      const column = this.columns[i]!;
      const text = fields[i] ?? null;
      // Rows that are read together have much in common. One copy of it takes less memory, and is quicker to compare.
      if (text !== column.text) {
        column.text = text;
        column.value = text === null ? null : column.parse(text);
      }
      row[column.name] = column.value;
    }
    this.rows.push(row);
  }

  /** The text is the command's name and, for most, a number of rows. */
  handleCommandComplete({ text }: { text: string }): void {
    this.replies.push({ rows: this.rows, count: Number(/\d+$/.exec(text) ?? 0) });
    this.rows = [];
  }

  /** A statement outside a transaction commits at the Sync, so an error after the last reply is the last statement's. */
  handleError(error: Error): void {
    this.callback?.();
    this.onEnd(this.replies.slice(0, this.statements.length - 1), error);
  }

  handleReadyForQuery(): void {
    this.callback?.();
    this.onEnd(this.replies);
  }
}
