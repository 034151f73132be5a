/** Runs on the watchdog's thread of an executor that is a process of its own. It dials the nodes as the executor does. */
import type { Channel } from "../../link/channel.js";
import { builtInRegistry } from "../../registry/built-in.js";
import type { Messenger } from "./watchdog.js";

export interface LinkMessengerSettings {
  cluster: string;
  secrets: string[];
  ca: string | undefined;
  pool: string;
  seeds: string[];
  /** The latest list that a node sent. */
  nodes: string[];
}

/** The executor's own links report the same faults, once their thread is free to log them. */
const ignore = (): void => {};
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

export function openMessenger({ cluster, secrets, ca, pool, seeds, nodes }: LinkMessengerSettings): Messenger {
  const channels = new Set<Channel>();
  const registration = builtInRegistry({ cluster, secrets, ca, logger }).join({
    pool,
    address: undefined,
    seeds: [...seeds, ...nodes],
    attach: (channel) =>
      new Promise((resolve) => {
        channels.add(channel);
        channel.listen({ message: ignore, closed: () => resolve(void channels.delete(channel)) });
      }),
  });
  registration.ready.catch(ignore);
  return {
    send: (message) => channels.forEach((channel) => channel.send(JSON.stringify(message))),
    async close() {
      await registration.stop();
      for (const channel of channels) channel.close("the executor is no longer blocked");
    },
  };
}
