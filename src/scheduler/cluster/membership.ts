import type { Events } from "../../model/events.js";
import type { Clock, SystemClock } from "../../runtime/clock.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { performance } from "../../runtime/timers.js";
import { readDatabaseTime } from "../../store/cluster/clock.js";
import { type NodeReport, reportOf } from "../../store/cluster/node-report.js";
import { readHeartbeats, saveHeartbeat } from "../../store/cluster/nodes.js";
import type { Database } from "../../store/database.js";
import { listenForChanges, type Visible } from "../../store/notifications.js";
import type { NodeRow } from "../../store/tables.js";
import { ConnectionWatch } from "./connection-watch.js";

const BEAT = 300;
/** Saves an idle node half its work, and is still well within the lease for one that joins. */
const BEAT_ALONE = 550;
const LEASE = 1800;
const LOOK_AT_CONNECTIONS_EVERY = 100;
/** One observation counts for no more than this, however long it took. */
const LONGEST_STEP = 2 * BEAT;

export interface Member {
  row: NodeRow;
  report: NodeReport;
  silentFor: number;
}

export interface MembershipOptions {
  db: Database;
  self: Pick<NodeRow, "id" | "label" | "address">;
  standby: boolean;
  clock: Clock & Partial<Pick<SystemClock, "observe">>;
  logger: Logger;
  events: Events;
  report(): NodeReport;
  /** `watched` is how long this node has watched since the last call; 0 after a gap, when all counts start again. */
  onBeat(watched: number, held: Set<string>): void;
  /** Another process has written change rows. Its word comes over the heartbeat's connection, which is always open. */
  onChanges(visible: Visible): void;
}

/**
 * Beats on a connection of its own, and watches the other nodes' beats.
 *
 * No clock decides who is alive. A node is silent for as long as this one has watched its beat stand still, so time
 * that the database was away, or that this process was frozen, is held against nobody. One whose connection has closed
 * counts as silent for a whole lease at once. If it is alive after all, it joins again with its next beat.
 */
export class Membership {
  readonly others = new Map<string, Member>();
  /** As stored, where any node's API can change it. */
  standby: boolean;
  private readonly db: Database;
  private readonly connections: ConnectionWatch;
  private startedAt = 0;
  private loop: Loop | undefined;
  private connectionLoop: Loop | undefined;
  private beats = 0;
  private listeningOn: number | undefined;
  private lastSeen: number | undefined;

  constructor(private readonly options: MembershipOptions) {
    this.db = options.db.separate({
      size: 1,
      deadline: 3000,
      onNotification: (text) => options.onChanges(text === "later" ? text : "now"),
    });
    this.connections = new ConnectionWatch(this.db);
    this.standby = options.standby;
  }

  get inTouch(): boolean {
    return this.lastSeen !== undefined && performance.now() - this.lastSeen < 2 * LEASE;
  }

  get live(): Member[] {
    return [...this.others.values()].filter((member) => member.silentFor < LEASE);
  }

  get expired(): Member[] {
    return [...this.others.values()].filter((member) => member.silentFor >= LEASE);
  }

  async start(): Promise<void> {
    // No time is written before the clock follows the store's.
    const { clock } = this.options;
    const sent = performance.now();
    const reading = await readDatabaseTime(this.db);
    clock.observe?.(reading, sent, performance.now());
    this.startedAt = clock.now();
    await this.beat();
    this.loop = new Loop({
      duty: "reach the store",
      logger: this.options.logger,
      maxBackoff: BEAT,
      pass: () => this.pass(),
    });
    this.connectionLoop = new Loop({
      duty: "watch the other nodes' connections",
      logger: this.options.logger,
      maxBackoff: BEAT,
      pass: () => this.lookAtConnections(),
    });
  }

  /** Publishes this node's report now. */
  wake(): void {
    this.loop?.wake();
  }

  async stop(): Promise<void> {
    await Promise.all([this.loop?.stop(), this.connectionLoop?.stop()]);
  }

  /** Call once the shards are handed over, since the others take a closed connection for a death. */
  close(): Promise<void> {
    return this.db.close();
  }

  private async lookAtConnections(): Promise<number> {
    const ids = [...this.others.values()].flatMap(({ report }) => report.connection ?? []);
    if (ids.length === 0 || !this.inTouch) return BEAT;
    try {
      if (await this.connections.look(ids)) this.wake();
    } catch (error) {
      // The heartbeat reports an outage.
      if (this.db.causeOf(error) !== "outage") throw error;
    }
    return LOOK_AT_CONNECTIONS_EVERY;
  }

  private async pass(): Promise<number> {
    try {
      await this.beat();
      return this.others.size > 0 ? BEAT : BEAT_ALONE;
    } catch (error) {
      this.lastSeen = undefined;
      this.connections.forget();
      for (const member of this.others.values()) member.silentFor = 0;
      this.options.onBeat(0, new Set());
      throw error;
    }
  }

  private async beat(): Promise<void> {
    const { self, clock } = this.options;
    const connection = await this.db.connectionId();
    const report = JSON.stringify({ ...this.options.report(), connection });
    const row = {
      ...self,
      standby: Number(this.standby),
      started_at: this.startedAt,
      beat: ++this.beats,
      beat_at: clock.now(),
      report,
    };
    await saveHeartbeat(this.db, row);
    // A server that refuses to listen is only polled. An outage fails the next statement too.
    if (connection !== this.listeningOn) await listenForChanges(this.db).catch(() => {});
    this.listeningOn = connection;

    const sent = performance.now();
    const rows = await readHeartbeats(this.db);
    const received = performance.now();
    if (rows[0]) clock.observe?.(rows[0].clock, sent, received);
    const watched = Math.min(received - (this.lastSeen ?? received), LONGEST_STEP);
    this.lastSeen = received;
    this.options.onBeat(watched, this.compare(rows, watched));
  }

  /** Returns the executors that other nodes have just vouched for. */
  private compare(rows: NodeRow[], watched: number): Set<string> {
    const { self, events, logger } = this.options;
    const held = new Set<string>();
    for (const row of rows) {
      const known = this.others.get(row.id);
      if (row.id === self.id) {
        if (this.standby !== Boolean(row.standby)) events.emit("node:standby", { id: row.id, standby: !this.standby });
        this.standby = Boolean(row.standby);
      } else if (known?.row.beat === row.beat) {
        known.silentFor += watched;
      } else {
        const report = reportOf(row);
        this.others.set(row.id, { row, report, silentFor: 0 });
        for (const link of report.links) held.add(link.id);
        if (known) continue;
        logger.info({ node: row.id }, `Node ${row.label} is in the cluster`);
        events.emit("node:joined", { id: row.id, label: row.label });
      }
    }
    for (const [id, { row }] of this.others) {
      if (rows.some((each) => each.id === id)) continue;
      this.others.delete(id);
      logger.info({ node: id }, `Node ${row.label} has left the cluster`);
      events.emit("node:left", { id, label: row.label });
    }
    for (const member of this.live) {
      if (!this.connections.hasClosed(member.report.connection)) continue;
      member.silentFor = LEASE;
      logger.info({ node: member.row.id }, `Node ${member.row.label} has lost its connection to the store`);
    }
    return held;
  }
}
