/** Runs one connection's statements in as few trips as it can, and prepares those that go by key. */
// oxlint-disable-next-line typescript/triple-slash-reference -- An import cannot load a declaration of another package's module.
/// <reference path="./pg-utils.d.ts" />
import { LRUCache } from "lru-cache";
import type pg from "pg";
import utils from "pg/lib/utils.js";
import { raw } from "sql-template-tag";
import { nextTick } from "../../runtime/timers.js";
import type { Reply, Runner, Statement } from "./dialect.js";
import { Trip, type TripStatement } from "./postgres-trip.js";

/** Each takes some of the server's memory, and an insert's text depends on which of its columns vary. */
const MOST_PREPARED = 100;
/** Bytes. A statement with so large a value leaves at once, so that the server works on it while the next is being built. */
const LARGE_VALUE = 8192;

interface Waiting {
  statement: Statement;
  resolve(reply: Reply): void;
  reject(error: Error): void;
}

/** One trip is under way at a time. If it fails, the statements that wait for the next fail too, and are never sent. */
export class Pipeline implements Runner {
  /** The session's id. Undefined behind a pooler, the sign of which is that it gave the connection an id of its own. */
  readonly id: Promise<number | undefined>;
  /** Behind a pooler the next trip may reach another session, so nothing is prepared. */
  private isDirect = false;
  private readonly waiting: Waiting[] = [];
  private isUnderWay = false;
  private serial = 0;
  private readonly unwanted: string[] = [];
  /** The names of the prepared statements, by their text. */
  private readonly names = new LRUCache<string, string>({
    max: MOST_PREPARED,
    dispose: (name) => this.unwanted.push(name),
  });

  constructor(private readonly client: pg.ClientBase) {
    const { processID } = client as unknown as { processID: number };
    this.id = this.run(raw("SELECT pg_backend_pid() AS id")).then(
      ({ rows }) => {
        this.isDirect = rows[0]!.id === processID;
        return this.isDirect ? processID : undefined;
      },
      () => undefined,
    );
    this.send();
  }

  run(statement: Statement): Promise<Reply> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ statement, resolve, reject });
      if (statement.values.some((value) => value instanceof Buffer && value.length >= LARGE_VALUE)) this.send();
      else if (this.waiting.length === 1) nextTick(() => this.send());
    });
  }

  private send(): void {
    if (this.isUnderWay || this.waiting.length === 0) return;
    this.isUnderWay = true;
    const sent = this.waiting.splice(0);
    // Before the new names are given, since one of those may push out a name that this very trip uses.
    const unwanted = this.unwanted.splice(0);
    const statements = sent.map(({ statement }) => this.named(statement));
    const trip = new Trip(statements, unwanted, (replies, error) => {
      this.isUnderWay = false;
      replies.forEach((reply, i) => sent[i]!.resolve(reply));
      if (!error) return this.send();
      // The server may not have come as far as preparing these.
      for (const { text } of statements.slice(replies.length)) if (text !== undefined) this.names.delete(text);
      for (const each of [...sent.slice(replies.length), ...this.waiting.splice(0)]) each.reject(error);
    });
    this.client.query(trip);
  }

  private named({ text, values, goesByKey }: Statement): TripStatement {
    const statement = { name: "", text, values: values.map((value) => utils.prepareValue(value)) };
    if (!goesByKey || !this.isDirect) return statement;
    const known = this.names.get(text);
    if (known) return { ...statement, name: known, text: undefined };
    this.names.set(text, (statement.name = `carillon_${++this.serial}`));
    return statement;
  }
}
