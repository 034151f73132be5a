/**
 * How `createHandler` reaches the API of a scheduler or a store client. Each of those answers with its own code, and only
 * plain values pass between them. So the handler may come from another copy of the package, as it does in Next.js.
 */
import { CarillonError } from "../model/errors.js";
import type { Services } from "../operations/calls/operation.js";
import type { Logger } from "../runtime/logger.js";
import type { MountedApi, MountedCall } from "./mounted-api.js";

const MOUNT_POINT = Symbol.for("carillon.mountPoint");

type Answering = Pick<MountPoint, "answer">;

/** To be spread into what users are given. It is no part of that object's public type. */
export const withMountPoint = (point: Answering): object => ({ [MOUNT_POINT]: point });

export function mountPointOf(source: unknown): Answering {
  const point = (source as { [MOUNT_POINT]?: Answering } | undefined)?.[MOUNT_POINT];
  if (point) return point;
  throw new CarillonError("invalid", "createHandler needs what `await startScheduler()` or `connect({ store })` gives");
}

type UseServices = <T>(work: (services: Services) => Promise<T>) => Promise<T>;

/** It loads nothing until the first call. */
export class MountPoint {
  private api: Promise<MountedApi> | undefined;
  private stopped = false;

  constructor(
    private readonly useServices: UseServices,
    private readonly logger?: Logger,
  ) {}

  /** Rejects with a `CarillonError` if the store is closed or cannot be opened. */
  answer(call: MountedCall): Promise<Response> {
    return this.useServices(async (services) => {
      if (this.stopped) throw new CarillonError("unavailable", "the scheduler or its client has stopped");
      this.api ??= import("./mounted-api.js").then(({ mountApi }) => mountApi(services, this.logger));
      return (await this.api).answer(call);
    });
  }

  /** Ends the event streams. */
  async stop(): Promise<void> {
    this.stopped = true;
    await (await this.api)?.stop();
  }
}
