import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { performance } from "../../runtime/timers.js";
import { type Answer, Client, type ClientOptions } from "./client.js";
import type { Registration } from "./protocol.js";

const BEAT_EVERY = 2000;
const BEAT_WHILE_DOWN = 500;
const DEAD_AFTER = 3000;

export interface InstanceOptions extends ClientOptions {
  logger: Logger;
  /** It should get no more work. */
  onDown(): void;
}

/** One process of an application: whether it answers, and which of its threads are in use. */
export class Instance implements Registration {
  readonly pool: string;
  readonly address: string;
  readonly client: Client;
  /** It answered its last beat. */
  isUp = false;
  /** It has failed every beat for a while. One that accepts connections and is slow to answer is busy, and not dead. */
  isDead = false;
  /** Milliseconds since 1970 at which it was first given work, which ranks it for the `first` route. */
  startedAt: number | undefined;
  /** How many runs are using each `jobId`. */
  private readonly jobIds = new Map<number, number>();
  private readonly loop: Loop;
  private downSince: number | undefined;
  private lastFault: string | undefined;

  constructor(
    { pool, address }: Registration,
    private readonly options: InstanceOptions,
  ) {
    this.pool = pool;
    this.address = address;
    this.client = new Client(address, options);
    this.loop = new Loop({ duty: `check ${address}`, logger: options.logger, pass: () => this.beat() });
  }

  isUsing(jobId: number): boolean {
    return this.jobIds.has(jobId);
  }

  /** Returns the function that ends this use. */
  use(jobId: number): () => void {
    const { jobIds } = this;
    jobIds.set(jobId, (jobIds.get(jobId) ?? 0) + 1);
    return () => {
      if (jobIds.get(jobId) === 1) jobIds.delete(jobId);
      else jobIds.set(jobId, jobIds.get(jobId)! - 1);
    };
  }

  /** Takes in a call that failed. */
  failed({ kind, message }: Answer): void {
    const { pool, address, options } = this;
    const now = performance.now();
    this.isUp = false;
    this.downSince = kind === "silent" ? undefined : (this.downSince ?? now);
    this.isDead = now - (this.downSince ?? now) >= DEAD_AFTER;
    if (kind !== "silent") this.startedAt = undefined;
    if (message !== this.lastFault) {
      options.logger.warn({ pool, address }, `The instance ${address} of ${pool} gets no work: ${message}`);
    }
    this.lastFault = message;
    options.onDown();
  }

  stop(): void {
    void this.loop.stop();
  }

  private async beat(): Promise<number> {
    const answer = await this.client.call("beat");
    if (answer.kind !== "ok") {
      this.failed(answer);
      return BEAT_WHILE_DOWN;
    }
    this.isUp = true;
    this.isDead = false;
    this.downSince = this.lastFault = undefined;
    return BEAT_EVERY;
  }
}
