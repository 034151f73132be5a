/**
 * A node's share of alerting. Every node reports its own work that has no executor. The coordinator also turns notes into
 * alerts and sends the messages. All state is in the store, so any node can take over at any point, and two may
 * overlap without harm.
 */
import type { Logger } from "../runtime/logger.js";
import { Loop } from "../runtime/loop.js";
import { readDueWork } from "../store/alerts/due.js";
import { readShards } from "../store/cluster/leases.js";
import type { Database } from "../store/database.js";
import { EVERY_GROUP, readPausedGroups } from "../store/jobs/paused-groups.js";
import { evaluateAlerts } from "./evaluate.js";
import type { Keyring } from "./keyring.js";
import { type ExecutorTest, NoExecutorReporter, noteExecutorsFound, type WaitingWork } from "./no-executor.js";
import { writeNotes } from "./notes.js";
import { Sender } from "./sender.js";
import { SlowRuns } from "./slow.js";

/** What alerting needs to know of the node that it runs on. */
export interface AlertingNode {
  /** True on the one node that does the duties which need doing once. */
  isCoordinator(): boolean;
  /** The due work of this node's shards that no executor can run. */
  workWithoutExecutor(): Iterable<WaitingWork>;
  hasExecutor: ExecutorTest;
  /** The ids of the live, active nodes whose firing is not failing, this one included. */
  nodesThatCanFire(): ReadonlySet<string>;
}

export interface AlerterOptions {
  node: AlertingNode;
  db: Database;
  logger: Logger;
  cluster: string;
  keyring: Keyring;
  now: () => number;
}

const IDLE_PAUSE = 1000;
/** Between the transactions of a backlog. On SQLite they share one connection with firing. */
const BACKLOG_PAUSE = 10;
const CHECK_WAITING_EVERY = 5000;
/** Any node sends what the coordinator has left for this long, as the coordinator may lack the key to a destination. */
const LEFT_TO_COORDINATOR = 5000;

export class Alerter {
  private readonly db: Database;
  private readonly sender: Sender;
  private readonly noExecutor = new NoExecutorReporter();
  private readonly slow = new SlowRuns();
  private readonly idleWaiters: (() => void)[] = [];
  private readonly loop: Loop;
  private checkedAt = -Infinity;

  constructor(private readonly options: AlerterOptions) {
    const { logger, cluster, keyring, now } = options;
    // A pool of its own, so that a wait for the alerts' lock takes no connection from the API.
    this.db = options.db.separate({ size: 2, deadline: 30_000 });
    this.sender = new Sender({
      db: this.db,
      logger,
      cluster: cluster === "default" ? undefined : cluster,
      keyring,
      now,
    });
    this.loop = new Loop({ duty: "raise alerts", logger, pass: () => this.pass() });
  }

  /** Resolves when all that is due has been done. Without `waitForSends`, messages need only be on their way. */
  async idle(waitForSends: boolean): Promise<void> {
    if (waitForSends) await this.sender.finished();
    do {
      this.checkedAt = -Infinity;
      this.loop.wake();
      await new Promise<void>((resolve) => this.idleWaiters.push(resolve));
    } while (waitForSends && (await this.sender.finished()));
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    await this.sender.stop();
    await this.db.close();
  }

  private async pass(): Promise<number> {
    const waiting = this.idleWaiters.length;
    if (await this.step()) return BACKLOG_PAUSE;
    for (const resolve of this.idleWaiters.splice(0, waiting)) resolve();
    return IDLE_PAUSE;
  }

  /** Returns true if there is more to do at once. */
  private async step(): Promise<boolean> {
    const { db, sender } = this;
    const { node, now } = this.options;
    const isTimeToCheck = Math.abs(now() - this.checkedAt) >= CHECK_WAITING_EVERY;
    if (isTimeToCheck) await this.checkWaiting((this.checkedAt = now()));
    const isCoordinator = node.isCoordinator();
    if (!isCoordinator && !isTimeToCheck) return false;

    const due = await readDueWork(db, isCoordinator ? now() : now() - LEFT_TO_COORDINATOR);
    if (due.heartbeats && (await this.clusterCanFire())) await sender.sendHeartbeats();
    const mustEvaluate = isCoordinator && (due.notes || due.alerts || due.watches);
    const more = mustEvaluate && (await db.transaction((tx) => evaluateAlerts(tx, now())));
    if (due.messages) await sender.sendMessages();
    return more;
  }

  /** Work that cannot start, and runs that do not end, are in no commit. They have to be looked for. */
  private async checkWaiting(now: number): Promise<void> {
    const { db } = this;
    const { node } = this.options;
    await this.noExecutor.report(db, node.workWithoutExecutor(), now);
    if (!node.isCoordinator()) return;
    const found = await noteExecutorsFound(db, node.hasExecutor, now);
    await writeNotes(db, [...found, ...(await this.slow.check(db, now))]);
  }

  private async clusterCanFire(): Promise<boolean> {
    if ((await readPausedGroups(this.db)).has(EVERY_GROUP)) return false;
    const able = this.options.node.nodesThatCanFire();
    return (await readShards(this.db)).every(({ owner }) => owner !== null && able.has(owner));
  }
}
