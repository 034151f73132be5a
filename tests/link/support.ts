import { onTestFinished } from "vitest";
import { acceptLinks, type AcceptOptions } from "../../src/link/accept.js";
import type { Channel } from "../../src/link/channel.js";
import { Dialer, type DialerOptions } from "../../src/link/dialer.js";
import { listen, type ListenOptions } from "../../src/runtime/listener.js";

export const SECRET = "a-secret-for-tests-only";

/** A logger that keeps its warnings and errors. */
export function keptLogger() {
  const warnings: string[] = [];
  const keep = (_fields: object, message: string) => void warnings.push(message);
  return { warnings, debug() {}, info() {}, warn: keep, error: keep };
}

/** Listens to a channel and keeps what happens. */
export function watch(channel: Channel) {
  const seen = { channel, texts: [] as string[], closed: [] as string[] };
  channel.listen({ message: (text) => seen.texts.push(text), closed: (reason) => seen.closed.push(reason) });
  onTestFinished(() => channel.close("the test is over"));
  return seen;
}

export async function startAcceptor(options: Partial<AcceptOptions & ListenOptions> = {}) {
  const listener = await listen({ address: "0", ...options });
  onTestFinished(() => listener.close());
  const logger = keptLogger();
  const links: ReturnType<typeof watch>[] = [];
  const onChannel = (channel: Channel) => void links.push(watch(channel));
  acceptLinks(listener, { role: "node", cluster: "default", secrets: [SECRET], logger, onChannel, ...options });
  return { ...listener, port: Number(new URL(listener.url).port), links, logger };
}

export function startDialer(addresses: string[], options: Partial<DialerOptions> = {}) {
  const logger = keptLogger();
  const links: ReturnType<typeof watch>[] = [];
  const failures: string[] = [];
  const directories: string[][] = [];
  const dialer = new Dialer({
    role: "executor",
    cluster: "default",
    secrets: [SECRET],
    logger,
    onChannel: (channel) => void links.push(watch(channel)),
    onFailure: (_address, reason) => void failures.push(reason),
    onDirectory: (listed) => void directories.push(listed),
    ...options,
  });
  onTestFinished(() => dialer.stop());
  dialer.keep(addresses);
  return { dialer, links, failures, directories, logger };
}
