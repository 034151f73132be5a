import { EventEmitter, once } from "node:events";
import type { Alerter } from "../alerts/alerter.js";
import type { Keyring } from "../alerts/keyring.js";
import { AlertObserver } from "../alerts/run-observer.js";
import { Executor } from "../executor/executor.js";
import { Watchdog } from "../executor/watchdog/watchdog.js";
import type { NodeGauges } from "../http/metrics/index.js";
import { acceptLinks } from "../link/accept.js";
import { pipe } from "../link/pipe.js";
import { messageOf } from "../model/errors.js";
import { Events } from "../model/events.js";
import { randomId } from "../model/ids.js";
import type { Services } from "../operations/calls/operation.js";
import { openRegistry } from "../registry/open.js";
import { failureLog, runEvents } from "../runs/events.js";
import { FinishWatcher } from "../runs/finish-watcher.js";
import type { RunObserver } from "../runs/observer.js";
import type { Clock } from "../runtime/clock.js";
import type { Listener } from "../runtime/listener.js";
import type { Logger } from "../runtime/logger.js";
import { VERSION } from "../runtime/version.js";
import { Membership } from "../scheduler/cluster/membership.js";
import { Uptime } from "../scheduler/cluster/uptime.js";
import { Discovery } from "../scheduler/executors/discovery.js";
import { Fleet } from "../scheduler/executors/fleet.js";
import type { MailMessengerSettings } from "../scheduler/executors/mail-messenger.js";
import { carryTunnel, IndirectLinks } from "../scheduler/executors/indirect-links.js";
import { Registrar } from "../scheduler/executors/registrar.js";
import { Relay } from "../scheduler/executors/relay.js";
import type { CachedRun } from "../scheduler/firing/cache/run.js";
import { Engine } from "../scheduler/firing/engine.js";
import { Replanner } from "../scheduler/replanner.js";
import { Retention } from "../scheduler/retention.js";
import { Answerer } from "../scheduler/steps/answerer.js";
import type { NodeReport } from "../store/cluster/node-report.js";
import { ChangeNotifier } from "../store/notifications.js";
import type { Database } from "../store/database.js";
import { jobNumbers } from "../store/jobs/numbers.js";
import { toMilliseconds } from "../time/duration.js";
import { zoneRulesVersion } from "../time/zone-rules.js";
import { startAlerter } from "./alerting.js";
import type { SchedulerSettings } from "./options.js";

export interface NodeParts {
  settings: SchedulerSettings;
  db: Database;
  /** The random id that the store got when it was created. */
  storeId: string;
  keyring: Keyring;
  /** False for a store in memory, which ends with this process. */
  durable: boolean;
  listener: Listener | undefined;
  logger: Logger;
  clock: Clock;
  lookahead: number;
}

/** One scheduler: its services, wired together, and the order in which they start and stop. */
export class SchedulerNode {
  /** Random at each start, so that a restarted node is never mistaken for its former self. */
  readonly id = randomId();
  readonly services: Services;
  readonly fleet: Fleet;
  readonly membership: Membership;
  readonly engine: Engine;
  readonly uptime: Uptime;
  /** The executor in this process, if it has tasks. */
  readonly executor: Executor | undefined;
  /** Told of every run that this node saves, whether in a batch or for an operation. */
  readonly observers: RunObserver[];
  /** Each is given the runs of a batch once it is done. They are on the firing path, and must be quick. */
  readonly batchListeners: ((runs: CachedRun[]) => void)[] = [];
  /** The end of the start-up delay. */
  firesFrom = 0;
  /** Undefined until the node has started. */
  alerter: Alerter | undefined;
  readonly registrar: Registrar;
  private readonly beats = new EventEmitter().setMaxListeners(0);
  private readonly backgroundServices: { stop(): Promise<void> }[] = [];
  private readonly indirectLinks: IndirectLinks;
  private discovery: Discovery | undefined;
  private relay: Relay | undefined;
  private replanner: Replanner | undefined;
  private leaving = false;
  /** Which nodes were live at the last heartbeat, and in what state, as text to compare. */
  private lastClusterState = "";

  constructor(readonly parts: NodeParts) {
    const { settings, db, storeId, listener, logger, clock, lookahead } = parts;
    const events = new Events((name, error) => logger.error({}, `A listener for ${name} failed: ${messageOf(error)}`));
    const alerts = new AlertObserver();
    const finishes = new FinishWatcher(db);
    const notifier = new ChangeNotifier(db);
    const observers = (this.observers = [alerts, finishes, failureLog(logger), runEvents(events)]);
    this.services = {
      db,
      events,
      // Not the firing loop's name, or a long edit would keep that loop waiting for its counters.
      recorder: { name: `${this.id}-edits`, observers },
      now: () => clock.now(),
      finishes,
      keyring: parts.keyring,
      reserveJobs: jobNumbers(db),
      written: (visible) => {
        this.engine.expectChanges(visible);
        if (this.membership.others.size > 0) notifier.notify(visible);
      },
    };
    const { maxLogLines: lines, maxLogBytes: bytes } = settings.retention;
    const answerer = new Answerer(this.services, (peer, amendment) => this.engine.amend(peer, amendment));
    this.fleet = new Fleet({
      greeting: { type: "node", id: this.id, store: storeId, limits: true, logs: { lines, bytes } },
      logger,
      events,
      onIntroduced: (introduction) => this.registrar.add(introduction),
      onEnded: (id, ending, ago) => this.registrar.noteEnd({ id, ending, at: clock.now() - ago }),
      onAsked: (peer, question) => answerer.hear(peer, question),
      onLinksChanged: () => this.membership.wake(),
    });
    const hasNetwork = settings.secrets.length > 0 && (listener !== undefined || settings.registry !== undefined);
    this.indirectLinks = new IndirectLinks(this.fleet, hasNetwork || settings.tasks.length > 0);
    this.membership = new Membership({
      db,
      self: {
        id: this.id,
        label: settings.name,
        address: settings.secrets.length > 0 ? (listener?.advertised ?? null) : null,
      },
      standby: settings.standby,
      clock,
      logger,
      events,
      report: () => this.report(),
      onBeat: (watched, held) => this.onBeat(watched, held),
      onChanges: (visible) => this.engine.hearOfChanges(visible),
    });
    this.registrar = new Registrar({
      services: this.services,
      logger,
      fleet: this.fleet,
      membership: this.membership,
      acceptsExecutors: settings.secrets.length > 0,
      isInCharge: () => this.isCoordinator && this.whyUnready === undefined,
    });
    this.engine = new Engine({
      node: this.id,
      services: this.services,
      fleet: this.fleet,
      membership: this.membership,
      logger,
      lookahead,
      clock,
      recorder: { name: this.id, observers },
      onShardsGained: (session, owns) => alerts.adopt(session, owns),
      isActive: () => this.isActive,
      onCommitted: (runs) => this.batchListeners.forEach((listen) => listen(runs)),
    });
    this.uptime = new Uptime({ db, node: this.id, logger, now: () => clock.now(), isActive: () => this.isActive });
    this.executor = settings.tasks.length > 0 ? new Executor({ ...settings, clock, logger }) : undefined;
  }

  get isActive(): boolean {
    return !this.membership.standby && this.services.now() >= this.firesFrom;
  }

  /** Why this node should not be sent traffic, if it should not. */
  get whyUnready(): string | undefined {
    if (this.leaving) return "stopping";
    if (!this.membership.inTouch) return "the store cannot be reached";
    return this.engine.isStuck ? "it cannot write to the store" : undefined;
  }

  get gauges(): NodeGauges {
    const { fleet, engine, membership } = this;
    const { shards } = engine.status;
    const executors = fleet.report().map(({ id, state }) => {
      const { pool, tasks } = fleet.peer(id);
      return { pool, tasks, state };
    });
    const nodes = membership.live.length + 1;
    return {
      executors,
      backlog: engine.backlog,
      openRuns: engine.countOpenRuns(),
      shards,
      nodes,
      active: this.isActive,
      ready: this.whyUnready === undefined,
    };
  }

  /** `prepare` runs once the clock follows the store's, and before anything can fire. */
  async start(prepare: () => Promise<void>): Promise<void> {
    const { settings, db, durable, listener, logger } = this.parts;
    const { executor, fleet, membership } = this;
    const party = { role: "node", cluster: settings.cluster, secrets: settings.secrets, logger } as const;
    if (settings.secrets.length > 0) this.discovery = new Discovery({ ...party, db, fleet, ca: settings.ca });
    const { registry, registryAuth } = settings;
    this.discovery?.follow(await openRegistry({ ...party, registry, registryAuth }));

    await membership.start();
    await prepare();
    await this.registrar.start(executor?.introduction);
    if (settings.startDelay > 0) this.firesFrom = this.services.now() + settings.startDelay;
    if (listener && settings.secrets.length > 0) {
      acceptLinks(listener, {
        ...party,
        onChannel: (channel) => fleet.attach(channel),
        directory: () => this.addresses(),
      });
    }
    if (executor) {
      const [nodeEnd, executorEnd] = pipe();
      fleet.attach(nodeEnd, durable ? "in-process" : "direct");
      executor.attach(executorEnd);
    }
    if (executor && durable) {
      const { store, cluster, tablePrefix } = settings;
      const messenger = "scheduler/executors/mail-messenger.js";
      const forMessenger: MailMessengerSettings = { node: this.id, store, cluster, tablePrefix };
      const mustFinish = !db.isRemote;
      this.backgroundServices.push(new Watchdog({ executor, messenger, settings: forMessenger, mustFinish, logger }));
    }

    const retention = new Retention({
      ...settings.retention,
      db,
      logger,
      now: this.services.now,
      isCoordinator: () => this.isCoordinator,
      leasedSince: () => this.engine.status.leasedSince,
    });
    this.batchListeners.push((runs) => retention.notice(runs));
    this.relay = new Relay({
      db,
      self: this.id,
      logger,
      nodes: () => new Map(membership.live.map(({ row, report }) => [row.id, report.local !== undefined])),
      onExecutor: (channel) => fleet.attach(channel, "relayed"),
      onTunnel: (channel, to) => carryTunnel(fleet, channel, to),
      expectsMail: () =>
        fleet.awaited.length > 0 || membership.live.some(({ report }) => report.tunnelsThrough?.includes(this.id)),
      onAlive: (message) => fleet.hearAlive(message),
      onNode: executor && ((channel) => executor.attach(channel)),
    });
    this.replanner = new Replanner({
      services: this.services,
      logger,
      otherVersions: () => membership.live.map(({ report }) => report.zoneRules),
      isCoordinator: () => this.isCoordinator,
    });
    this.backgroundServices.push(retention, this.replanner);
    await this.engine.start();
    this.backgroundServices.push((this.alerter = startAlerter(this)));
    await this.published();
  }

  /** True on one live node, for duties that need doing once. Two may think so for a moment. */
  get isCoordinator(): boolean {
    return this.membership.live.every(({ row }) => row.id > this.id);
  }

  /** Resolves once other nodes can read this node's present state: after a heartbeat that began after this call. */
  async published(): Promise<void> {
    for (let i = 0; i < 2; i++) {
      this.membership.wake();
      await once(this.beats, "beat");
    }
  }

  /** Drains running tasks first, while their results can still be recorded. The heartbeat goes on until firing has stopped. */
  async stop(): Promise<void> {
    const { settings, logger } = this.parts;
    await this.executor?.drain(toMilliseconds(settings.drainTimeout));
    this.leaving = true;
    const attempt = (what: string, work: Promise<void>): Promise<void> =>
      work.catch((error: unknown) => logger.warn({}, `Could not ${what} while stopping: ${messageOf(error)}`));
    await attempt("record the last results", this.engine.stop());
    this.services.finishes.stop("the scheduler has stopped");
    // Its executor's goodbye must be in the store before the others see this node go.
    await this.relay?.stop();
    await this.membership.stop();
    await attempt("hand over the shards", this.engine.leave());
    await this.membership.close();
    await attempt("record the end of its uptime", this.uptime.stop());
    this.fleet.close();
    await Promise.all(
      [this.registrar, this.discovery ?? [], this.backgroundServices].flat().map((service) => service.stop()),
    );
  }

  private addresses(): string[] {
    const others = this.membership.live.flatMap(({ row }) => row.address ?? []);
    return [...new Set([...others, this.parts.listener?.advertised ?? []].flat())].sort();
  }

  private report(): NodeReport {
    return {
      version: VERSION,
      zoneRules: zoneRulesVersion(),
      state: this.leaving ? "leaving" : !this.isActive ? "standby" : this.engine.status.leased ? "active" : "joining",
      faltering: this.engine.isFaltering,
      links: this.fleet.report(),
      unreachable: this.discovery?.unreachable() ?? [],
      local: this.executor?.id,
      tunnelsThrough: [...new Set(this.relay?.tunnels.map(({ node }) => node))],
      isolated: this.indirectLinks.isIsolated,
    };
  }

  private onBeat(watched: number, held: Set<string>): void {
    const { membership, fleet } = this;
    if (membership.inTouch && this.engine.status.leased) this.uptime.mark();
    fleet.watch(watched, held);
    if (this.relay && !this.leaving)
      this.indirectLinks.watch(watched, membership.live, this.engine.status.shards > 0, this.relay);
    fleet.announce(this.addresses());
    this.registrar.check();
    const clusterState = [
      this.isActive,
      ...membership.live.map(({ row, report }) => `${row.id} ${report.state}`),
    ].join();
    if (clusterState !== this.lastClusterState || membership.expired.length > 0) this.engine.hurry("balance");
    if (clusterState !== this.lastClusterState) this.replanner?.wake();
    this.lastClusterState = clusterState;
    this.beats.emit("beat");
  }
}
