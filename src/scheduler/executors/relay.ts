import type { Channel, ChannelHandlers } from "../../link/channel.js";
import { messageOf } from "../../model/errors.js";
import { randomId } from "../../model/ids.js";
import { startOf } from "../../runtime/cut.js";
import type { Logger } from "../../runtime/logger.js";
import { Loop } from "../../runtime/loop.js";
import { ALIVE_LINK, type Letter, sendMail, takeMail } from "../../store/cluster/mail.js";
import type { Database } from "../../store/database.js";

/** The body that opens a link to a node's own executor. A null body closes any link. */
const OPEN = "open";
/** Followed by an executor's id, it opens a link that the node is to pass on to that executor. */
const OPEN_TUNNEL = "tunnel ";
/** Starts the body of each part of a long message but the last. */
const CONTINUED = "+";
/** Starts the last part, which could otherwise be taken for any other body. */
const LAST_PART = "=";
/** Characters. A message may be longer than MySQL's `max_allowed_packet`, as a result with a whole log is. */
const LONGEST_BODY = 256 * 1024;
const POLL = 50;
const PAGE = 200;

export interface RelayOptions {
  db: Database;
  self: string;
  logger: Logger;
  /** The other nodes, and whether each has an executor in its process. */
  nodes: () => Map<string, boolean>;
  /** Takes this node's end of a link to another node's executor. */
  onExecutor(channel: Channel): void;
  /** Takes the executor's end of a link that another node opened, if this process has an executor. */
  onNode: ((channel: Channel) => void) | undefined;
  /** Takes a link that another node opened, to be passed on to this executor. */
  onTunnel: (channel: Channel, executor: string) => void;
  /** Whether a node may be asking for a tunnel, or telling that its blocked executor lives. */
  expectsMail(): boolean;
  /** Takes a message from the watchdog thread of a blocked node. */
  onAlive(message: unknown): void;
}

interface Link {
  node: string;
  outgoing: boolean;
  /** Where an outgoing link leads, if not to the executor in that node's process. */
  executor?: string | undefined;
  channel: Channel;
  handlers?: ChannelHandlers;
  /** The parts of a long message that have arrived. */
  parts?: string[];
}

function bodiesOf(message: string): string[] {
  if (message.length <= LONGEST_BODY) return [message];
  const bodies: string[] = [];
  for (let rest = message; rest !== "";) {
    const part = startOf(rest, LONGEST_BODY);
    rest = rest.slice(part.length);
    bodies.push((rest === "" ? LAST_PART : CONTINUED) + part);
  }
  return bodies;
}

/**
 * Links between nodes, carried by rows in the store. They lead to executors that live inside other nodes' processes, which
 * have no address, and into tunnels to executors that only other nodes can reach. Any failure closes every link, so a link
 * never has a gap in the middle, and they are opened again as new ones.
 */
export class Relay {
  private readonly links = new Map<string, Link>();
  private outbox: Letter[] = [];
  private isBehind = false;
  private readonly loop: Loop;

  constructor(private readonly options: RelayOptions) {
    this.loop = new Loop({ duty: "relay messages", logger: options.logger, maxBackoff: 500, pass: () => this.pass() });
  }

  /** The tunnels that this node has asked for. */
  get tunnels(): { node: string; executor: string; channel: Channel }[] {
    return [...this.links.values()].flatMap(({ node, executor, channel }) =>
      executor ? { node, executor, channel } : [],
    );
  }

  /** Opens a link to the executor in a node's process, or through that node to another executor. */
  connect(node: string, executor?: string): Channel {
    const id = randomId();
    this.post(node, id, executor ? OPEN_TUNNEL + executor : OPEN);
    return this.open(id, { node, outgoing: true, executor });
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    for (const id of this.links.keys()) this.close(id, "the scheduler has stopped");
    // The executor's last words may be here. Without them the others still find out that this node is gone.
    await this.send().catch(() => {});
  }

  private async pass(): Promise<number> {
    const { nodes, onNode } = this.options;
    const before = nodes();
    const gone = [...this.links].filter(([, link]) => !before.has(link.node));
    let rest = 300;
    try {
      const mayHaveMail = (onNode && nodes().size > 0) || this.options.expectsMail();
      if (this.links.size + this.outbox.length > 0 || mayHaveMail) rest = await this.exchange();
    } catch (error) {
      // Closings are kept until they get through: a node's end of a link may have nothing to say, and so never ask.
      this.outbox = this.outbox.filter(({ body }) => body === null);
      for (const id of this.links.keys()) this.close(id, messageOf(error));
      throw error;
    }
    // A node writes its last words before it leaves, so a full reading after that has them all.
    if (!this.isBehind) for (const [id] of gone) this.close(id, "its node is gone");
    this.follow(nodes());
    return rest;
  }

  private follow(nodes: Map<string, boolean>): void {
    const linked = [...this.links.values()].filter((link) => link.outgoing && !link.executor).map((link) => link.node);
    for (const [node, hasExecutor] of nodes)
      if (hasExecutor && !linked.includes(node)) this.options.onExecutor(this.connect(node));
  }

  private async send(): Promise<void> {
    const rows = [...this.outbox];
    await sendMail(this.options.db, rows);
    this.outbox.splice(0, rows.length);
  }

  private async exchange(): Promise<number> {
    const { db, self, onNode, onTunnel } = this.options;
    await this.send();
    const rows = await takeMail(db, self, PAGE);
    this.isBehind = rows.length === PAGE;
    for (const { sender, link: id, body } of rows) {
      const link = this.links.get(id);
      const accept = (): Channel => this.open(id, { node: sender, outgoing: false });
      if (body === null) this.forget(id, "the other node closed the link");
      else if (id === ALIVE_LINK) this.options.onAlive(JSON.parse(body));
      else if (link) this.deliver(id, link, body);
      else if (body === OPEN && onNode) onNode(accept());
      else if (body.startsWith(OPEN_TUNNEL)) onTunnel(accept(), body.slice(OPEN_TUNNEL.length));
      else this.post(sender, id, null);
    }
    return rows.length > 0 ? 0 : POLL;
  }

  private deliver(id: string, link: Link, body: string): void {
    const isPart = body.startsWith(CONTINUED) || body.startsWith(LAST_PART);
    if (isPart) (link.parts ??= []).push(body.slice(1));
    if (body.startsWith(CONTINUED)) return;
    try {
      link.handlers?.message(isPart ? link.parts!.splice(0).join("") : body);
    } catch (error) {
      this.close(id, messageOf(error));
    }
  }

  private open(id: string, ends: Omit<Link, "channel">): Channel {
    const channel: Channel = {
      peer: `node ${ends.node}, through the store`,
      send: (text) => this.links.has(id) && bodiesOf(text).forEach((body) => this.post(ends.node, id, body)),
      close: (reason) => this.close(id, reason),
      listen: (handlers) => (link.handlers = handlers),
    };
    const link: Link = { ...ends, channel };
    this.links.set(id, link);
    return channel;
  }

  private post(recipient: string, link: string, body: string | null): void {
    this.outbox.push({ recipient, sender: this.options.self, link, body });
    this.loop.wake();
  }

  private close(id: string, reason: string): void {
    const link = this.links.get(id);
    if (link) this.post(link.node, id, null);
    this.forget(id, reason);
  }

  private forget(id: string, reason: string): void {
    const link = this.links.get(id);
    this.links.delete(id);
    link?.handlers?.closed(reason);
  }
}
