import sql, { empty, join, raw, Sql } from "sql-template-tag";
import {
  type AnyRow,
  byKey,
  type Dialect,
  type Fields,
  type Reply,
  type Runner,
  type Statement,
} from "./dialects/dialect.js";
import { type Column, type ColumnType, type RowOf, type Table, typeOf } from "./table.js";

type Columns = Record<string, Column>;
type Name<C extends Columns> = keyof C & string;
type Row<C extends Columns> = RowOf<Table<C>>;
export type NewRow<C extends Columns> = Omit<Row<C>, { [N in keyof C]: C[N] extends "serial" ? N : never }[keyof C]>;

/** What an insert does to a row whose key exists. With nothing named, that row stays as it is. */
export interface Merge<C extends Columns> {
  replace?: readonly Name<C>[];
  add?: readonly Name<C>[];
  greatest?: readonly Name<C>[];
}

const ROWS_PER_STATEMENT = 2000;
/** Characters. Even at three bytes each, they fit the smallest `max_allowed_packet` that MySQL may have. */
const TEXT_PER_STATEMENT = 1_000_000;

/** Rows that a large call reads or writes at once. Firing waits while they are parsed or encoded. */
export const ROWS_PER_TURN = 500;

/** `append` waits for more rows than this, so that a large call does not build them faster than they are stored. */
const FEW_ROWS = 200;

/** Splits a long list of keys into statements of a sensible size. */
export function* slices<T>(items: readonly T[], size = ROWS_PER_STATEMENT): Generator<T[]> {
  for (let from = 0; from < items.length; from += size) yield items.slice(from, from + size);
}

/** Splits a list so that no part has too many items, or too many characters, for one statement. */
export function* slicesBySize<T>(items: readonly T[], lengthOf: (item: T) => number): Generator<T[]> {
  let from = 0;
  let size = 0;
  for (let i = 0; i < items.length; i++) {
    const length = lengthOf(items[i]!);
    if (i - from === ROWS_PER_STATEMENT || (i > from && size + length > TEXT_PER_STATEMENT)) {
      yield items.slice(from, i);
      from = i;
      size = 0;
    }
    size += length;
  }
  if (items.length > 0) yield items.slice(from);
}

function statementsOf(fields: Fields, rows: readonly AnyRow[]): Generator<AnyRow[]> {
  const long = fields.filter(([, type]) => type === "text").map(([name]) => name);
  return slicesBySize(rows, (row) => {
    let length = 0;
    for (const name of long) length += (row[name] as string | null)?.length ?? 0;
    return length;
  });
}

/** Runs SQL, inside a transaction or not, and writes any number of rows in a few statements. */
export class Session {
  /** Set in a caller's transaction on a server, where reads may be out of date: it reads all that has been committed. */
  readonly committed: Session | undefined;
  /** Reads that never show another transaction's uncommitted writes, as those of a `BorrowedSession` may. */
  readonly snapshot: Session = this;

  constructor(
    readonly dialect: Dialect,
    readonly prefix: string,
    readonly runner: Runner,
    private readonly onCommit?: (() => void)[],
  ) {}

  /** Calls back once this transaction has committed, and never if it fails. For telling others what it did. */
  afterCommit(callback: () => void): void {
    if (!this.onCommit) throw new Error("afterCommit needs a transaction that Carillon commits itself");
    this.onCommit.push(callback);
  }

  async all<T>(statement: Sql): Promise<T[]> {
    return (await this.send(statement)).rows as T[];
  }

  async one<T>(statement: Sql): Promise<T | undefined> {
    return (await this.all<T>(statement))[0];
  }

  /** Resolves to the number of rows matched. */
  async run(statement: Sql): Promise<number> {
    return (await this.send(statement)).count;
  }

  /** Runs one query for each slice of `keys`, giving it the end of a test such as `id ${among}`. */
  async allAmong<T>(type: ColumnType, keys: readonly (string | number)[], query: (among: Sql) => Sql): Promise<T[]> {
    const replies = await this.sendEach(slices(keys), (slice) => query(this.dialect.among(type, slice)));
    return replies.flatMap((reply) => reply.rows as T[]);
  }

  async insert<C extends Columns>(table: Table<C>, rows: readonly NewRow<C>[], merge?: Merge<C>): Promise<void> {
    if (rows.length > 0) await this.sendAll(this.inserts(table, rows, merge));
  }

  /** Inserts rows. In a transaction it may resolve before they are stored, so that they share a trip with what follows. */
  async append<C extends Columns>(table: Table<C>, rows: readonly NewRow<C>[]): Promise<void> {
    if (!this.runner.queue || rows.length === 0 || rows.length > FEW_ROWS) return this.insert(table, rows);
    for (const statement of this.inserts(table, rows)) this.runner.queue(this.prefixed(statement));
  }

  /**
   * Sets columns of the rows with these keys, and resolves to the number found. A row counts as found only if its
   * `expect` columns hold the given values. A column that is both expected and set has its old value in `old_NAME`.
   */
  async update<C extends Columns>(
    table: Table<C>,
    rows: readonly Partial<Row<C>>[],
    { set, expect = [] }: { set: readonly Name<C>[]; expect?: readonly Name<C>[] },
  ): Promise<number> {
    if (rows.length === 0) return 0;
    const tested = [...table.key, ...expect];
    const given = (name: string): string => (set.includes(name) ? `old_${name}` : name);
    const fields: Fields = [
      ...fieldsOf(table, tested).map(([name, type]): Fields[number] => [given(name), type]),
      ...fieldsOf(table, set),
    ];
    const match = tested.map((name) => `t.${name} = r.${given(name)}`).join(" AND ");
    const replies = await this.sendEach(statementsOf(fields, rows), (part) => {
      // Given a constant to test, PostgreSQL may scan the table for it, and then all of `r` for each row that it finds.
      const { source, valueOf } = this.offer(fields, part, tested.length);
      const values = set.map((name): [string, unknown] => [name, valueOf(name)]);
      return this.dialect.updateFrom(table.name, source, match, values);
    });
    return total(replies);
  }

  /** Deletes by the first column of the primary key, and resolves to the number of rows found. */
  async delete<C extends Columns>(table: Table<C>, keys: readonly (string | number)[]): Promise<number> {
    const column = table.key[0]!;
    if (this.dialect.deleteJoined) {
      const rows = keys.map((key) => ({ [column]: key }));
      return this.deleteMatching(table, [column], rows);
    }
    const head = raw(`${this.dialect.deleteFrom(table.name)} WHERE ${column}`);
    const type = typeOf(table.columns[column]!);
    return total(await this.sendEach(slices(keys), (slice) => byKey(sql`${head} ${this.dialect.among(type, slice)}`)));
  }

  /** Deletes the rows that equal one of `rows` in the columns `names`. It needs the dialect's `deleteJoined`. */
  async deleteMatching(table: Table, names: readonly string[], rows: readonly AnyRow[]): Promise<number> {
    const { dialect } = this;
    const match = names.map((name) => `t.${name} = r.${name}`).join(" AND ");
    const build = (part: AnyRow[]): Sql =>
      dialect.deleteJoined!(table.name, dialect.rows(fieldsOf(table, names), part), match);
    return total(await this.sendEach(slices(rows), build));
  }

  private inserts<C extends Columns>(table: Table<C>, rows: readonly NewRow<C>[], merge?: Merge<C>): Iterable<Sql> {
    const fields = fieldsOf(
      table,
      Object.keys(table.columns).filter((name) => table.columns[name] !== "serial"),
    );
    // The WHERE keeps SQLite from reading ON CONFLICT as a join's ON.
    const tail = merge ? sql`WHERE true ${this.mergeClause(table, merge)}` : empty;
    return this.fitted(statementsOf(fields, rows), (part) => {
      const { source, valueOf } = this.offer(fields, part);
      const names = fields.map(([name]) => name).filter((name) => valueOf(name) !== null);
      const head = raw(`INSERT INTO {${table.name}} (${names.join(", ")})`);
      return byKey(sql`${head} SELECT ${join(names.map(valueOf))} FROM ${source} ${tail}`);
    });
  }

  /**
   * Rows made together have much in common. What they all share is sent once. The rest, and the first `kept` fields
   * in any case, make the table `r`.
   */
  private offer(
    fields: Fields,
    rows: readonly AnyRow[],
    kept = 1,
  ): { source: Sql; valueOf: (name: string) => unknown } {
    const first = rows[0]!;
    const listed = fields.filter(([name], i) => i < kept || varies(rows, name));
    return {
      source: this.dialect.rows(listed, rows),
      valueOf: (name) => (listed.some(([each]) => each === name) ? raw(`r.${name}`) : first[name]),
    };
  }

  private sendEach<Item>(parts: Iterable<Item[]>, build: (part: Item[]) => Sql): Promise<Reply[]> {
    return this.sendAll(this.fitted(parts, build));
  }

  /** In a transaction all are queued before this returns, so the database works on one while the next is being built. */
  private async sendAll(statements: Iterable<Sql>): Promise<Reply[]> {
    if (this.runner.ordered) return Promise.all(Array.from(statements, (statement) => this.send(statement)));
    const replies: Reply[] = [];
    for (const statement of statements) replies.push(await this.send(statement));
    return replies;
  }

  /** Halves each part whose statement is too large for the server, until it fits or has one item. */
  private *fitted<Item>(parts: Iterable<Item[]>, build: (part: Item[]) => Sql): Generator<Sql> {
    for (const part of parts) {
      const statement = build(part);
      if (part.length === 1 || this.dialect.fits?.(statement) !== false) yield statement;
      else yield* this.fitted(slices(part, Math.ceil(part.length / 2)), build);
    }
  }

  private mergeClause<C extends Columns>(table: Table<C>, { replace = [], add = [], greatest = [] }: Merge<C>): Sql {
    const stored = (name: string): string => `{${table.name}}.${name}`;
    const offered = (name: string): string => this.dialect.offered(name);
    const each = (names: readonly string[], value: (name: string) => string): [string, Sql][] =>
      names.map((name) => [name, raw(value(name))]);
    const set = [
      ...each(replace, offered),
      ...each(add, (n) => `${stored(n)} + ${offered(n)}`),
      ...each(greatest, (n) => `CASE WHEN ${stored(n)} > ${offered(n)} THEN ${stored(n)} ELSE ${offered(n)} END`),
    ];
    return this.dialect.onConflict(table.key, set);
  }

  private send(statement: Statement): Promise<Reply> {
    return this.runner.run(this.prefixed(statement));
  }

  private prefixed({ strings, values, goesByKey }: Statement): Statement {
    const texts = strings.map((text) => (text.includes("{") ? text.replace(/\{(\w+)\}/g, `${this.prefix}$1`) : text));
    return Object.assign(new Sql(texts, values), { goesByKey });
  }
}

function varies(rows: readonly AnyRow[], name: string): boolean {
  const first = rows[0]![name];
  return rows.some((row) => row[name] !== first);
}

function fieldsOf<C extends Columns>(table: Table<C>, names: readonly string[]): Fields {
  return names.map((name) => [name, typeOf(table.columns[name]!)]);
}

function total(replies: Reply[]): number {
  return replies.reduce((sum, reply) => sum + reply.count, 0);
}
