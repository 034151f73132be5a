import { randomInt } from "node:crypto";
import { CarillonError, messageOf } from "../../model/errors.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { clearTimeout, setTimeout } from "../../runtime/timers.js";
import { ZooKeeperConnection, type SessionKey } from "./connection.js";
import type { Ensemble } from "./url.js";

export interface SessionOptions {
  ensemble: Ensemble;
  sessionTimeout: number;
  logger: Logger;
  /** Completes "Could not …". */
  duty: string;
  /**
   * Brings things up to date. It must ask the server at least one thing, since it is also the heartbeat. Watches end
   * with their connection; `sessionNumber` rises when the session was lost too.
   */
  reconcile(connection: ZooKeeperConnection, sessionNumber: number): Promise<void>;
}

const MAX_BACKOFF = 2000;
const STOP_TIMEOUT = 3000;

/**
 * Keeps a session and reconciles over it: after each wake-up, each reconnection and each third of the timeout. A
 * session is resumed until a server says that it is gone, so no earlier session can still own an entry.
 */
export class ZooKeeperSession {
  /** Resolves after the first reconciliation, and rejects if stopped before it. */
  readonly ready: Promise<void>;
  private settleReady!: { resolve(): void; reject(error: Error): void };
  private readonly loop: Loop;
  private connection: ZooKeeperConnection | undefined;
  private key: SessionKey | undefined;
  private sessionNumber = 0;
  private serverIndex: number;
  private abandoned = false;
  private stopped: Promise<void> | undefined;

  constructor(private readonly options: SessionOptions) {
    this.ready = new Promise((resolve, reject) => (this.settleReady = { resolve, reject }));
    this.ready.catch(() => {});
    this.serverIndex = randomInt(options.ensemble.servers.length);
    this.loop = new Loop({ ...options, maxBackoff: MAX_BACKOFF, pass: () => this.pass() });
  }

  get stopping(): boolean {
    return this.stopped !== undefined;
  }

  readonly wake = (): void => this.loop.wake();

  stop(): Promise<void> {
    return (this.stopped ??= this.end());
  }

  private async pass(): Promise<number> {
    const connection = await this.connect();
    await this.options.reconcile(connection, this.sessionNumber);
    this.settleReady.resolve();
    return connection.sessionTimeout / 3;
  }

  /** Tries each server once, beginning after the one that was last used. */
  private async connect(): Promise<ZooKeeperConnection> {
    if (this.connection && !this.connection.failure) return this.connection;
    const { servers, auth } = this.options.ensemble;
    const { sessionTimeout, logger } = this.options;
    const failures: string[] = [];
    while (failures.length < servers.length && !this.abandoned) {
      this.serverIndex = (this.serverIndex + 1) % servers.length;
      const server = servers[this.serverIndex]!;
      const connection = new ZooKeeperConnection({
        server,
        auth,
        sessionTimeout,
        resume: this.key,
        onClose: this.wake,
      });
      this.connection = connection;
      try {
        const key = await connection.open();
        if (!this.key) this.sessionNumber++;
        this.key = key;
        return connection;
      } catch (error) {
        if (connection.expired && this.key) {
          this.key = undefined;
          if (!this.stopping) logger.warn({}, "The ZooKeeper session has expired; starting a new one");
        } else failures.push(messageOf(error));
      }
    }
    // Sorted, so that the loop sees the same cause each time and logs it once.
    throw new CarillonError("unavailable", failures.sort().join("; ") || "ZooKeeper did not answer in time");
  }

  private async end(): Promise<void> {
    const { duty, logger } = this.options;
    this.settleReady.reject(new CarillonError("unavailable", `Stopped before it could ${duty}`));
    const abandon = (): void => {
      this.abandoned = true;
      this.connection?.destroy("did not answer in time");
    };
    const lastPass = this.loop.stop();
    const timer = setTimeout(abandon, STOP_TIMEOUT);
    if (!this.key) abandon();
    try {
      await lastPass;
      const endSession = async (): Promise<void> => (await this.connect()).endSession();
      // The first try may only find out that the connection is broken.
      if (this.key) await endSession().catch(endSession);
    } catch (error) {
      logger.warn({}, `Could not end the ZooKeeper session, which will expire by itself: ${messageOf(error)}`);
    } finally {
      clearTimeout(timer);
      abandon();
    }
  }
}
