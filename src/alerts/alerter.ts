/**
 * A node's share of alerting. Every node reports its own stranded work; the sweeper also folds notes and sends.
 * Nothing here is the truth, so any node can take over at any point, and two may overlap without harm.
 */
import sql from "sql-template-tag";
import type { SchedulerNode } from "../node/node.js";
import { Loop } from "../runtime/loop.js";
import { readShards } from "../store/cluster/leases.js";
import type { Database } from "../store/database.js";
import { EVERY_GROUP, readPausedGroups } from "../store/jobs/paused-groups.js";
import { Courier } from "./courier.js";
import { fold } from "./fold.js";
import { writeNotes } from "./notes.js";
import { SlowRuns } from "./slow.js";
import { findServed, Stranded } from "./stranded.js";

const REST = 1000;
/** Between the transactions of a backlog. On SQLite they share one connection with firing. */
const BREATHER = 10;
const SURVEY_EVERY = 5000;

type Earliest = Record<"note" | "alert" | "watch" | "message" | "heartbeat", number | null>;

/** All that an idle cluster asks of the store: the first entry of five indexes. */
const EARLIEST = sql`SELECT (SELECT MIN(id) FROM {alert_notes}) AS note, (SELECT MIN(due_at) FROM {alerts}) AS alert,
  (SELECT MIN(due_at) FROM {alert_watches}) AS watch, (SELECT MIN(due_at) FROM {alert_deliveries}) AS message,
  (SELECT MIN(due_at) FROM {alert_destinations}) AS heartbeat`;

export class Alerter {
  private readonly db: Database;
  private readonly courier: Courier;
  private readonly stranded = new Stranded();
  private readonly slow = new SlowRuns();
  private readonly idlers: (() => void)[] = [];
  private readonly loop: Loop;
  private surveyedAt = -Infinity;

  constructor(private readonly node: SchedulerNode) {
    const { logger, settings } = node.parts;
    // A pool of its own, so that a wait for the alerts' lock takes no connection from the API.
    this.db = node.services.db.separate({ size: 2, deadline: 30_000 });
    const cluster = settings.cluster === "default" ? undefined : settings.cluster;
    this.courier = new Courier({ db: this.db, logger, cluster, now: node.services.now });
    this.loop = new Loop({ duty: "raise alerts", logger, pass: () => this.pass() });
  }

  /** Resolves when all that is due has been done; or, without `waitForSends`, begun. */
  async idle(waitForSends: boolean): Promise<void> {
    if (waitForSends) await this.courier.finished();
    do {
      this.surveyedAt = -Infinity;
      this.loop.wake();
      await new Promise<void>((resolve) => this.idlers.push(resolve));
    } while (waitForSends && (await this.courier.finished()));
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.courier.stop();
    await this.db.close();
  }

  private async pass(): Promise<number> {
    const waiting = this.idlers.length;
    if (await this.step()) return BREATHER;
    for (const resolve of this.idlers.splice(0, waiting)) resolve();
    return REST;
  }

  /** Returns true if there is more to do at once. */
  private async step(): Promise<boolean> {
    const { db, node, courier } = this;
    const { now } = node.services;
    if (Math.abs(now() - this.surveyedAt) >= SURVEY_EVERY) await this.survey((this.surveyedAt = now()));
    if (!node.isSweeper) return false;

    const { note, alert, watch, message, heartbeat } = (await db.one<Earliest>(EARLIEST))!;
    const isDue = (time: number | null): boolean => time !== null && time <= now();
    if (isDue(heartbeat) && (await this.canFire())) await courier.sendHeartbeats();
    const more = (note !== null || isDue(alert) || isDue(watch)) && (await db.transaction((tx) => fold(tx, now())));
    if (isDue(message)) await courier.sendMessages();
    return more;
  }

  /** Looks for the troubles that no commit reveals, as they consist of nothing happening. */
  private async survey(now: number): Promise<void> {
    const { db, node } = this;
    await this.stranded.report(db, node.engine.stranded(), now);
    if (!node.isSweeper) return;
    const peers = [...node.fleet.peers.values()].filter((peer) => peer.channel && !peer.draining);
    const serves = (pool: string, task: string): boolean =>
      peers.some((peer) => peer.pool === pool && peer.tasks.has(task));
    const served = peers.length > 0 ? await findServed(db, serves, now) : [];
    await writeNotes(db, [...served, ...(await this.slow.check(db, now))]);
  }

  /** Whether every shard is leased to a live, active node whose firing loop is sound, and the cluster is not paused. */
  private async canFire(): Promise<boolean> {
    if ((await readPausedGroups(this.db)).has(EVERY_GROUP)) return false;
    const { id, isActive, engine, membership } = this.node;
    const others = membership.live.filter(({ report }) => report.state === "active" && !report.faltering);
    const able = new Set<string | null>(others.map(({ row }) => row.id));
    if (isActive && membership.inTouch && engine.status.leased && !engine.isFaltering) able.add(id);
    return (await readShards(this.db)).every((shard) => able.has(shard.owner));
  }
}
