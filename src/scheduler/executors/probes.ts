import { connect, type Socket } from "node:net";
import { keepAlive } from "../../link/link-socket.js";
import { parseAddress, urlOf } from "../../runtime/address.js";

/**
 * Tells a listening executor that is busy from one that is gone, when neither completes a handshake. The kernel of a
 * blocked process accepts a connection, and leaves the request on it unanswered. A dead process's port refuses, and
 * whatever else has the address answers.
 */
export class Probes {
  private readonly sockets = new Map<string, Socket>();

  /** Probes these addresses and no others. Returns those whose probe from an earlier call stands unanswered. */
  check(addresses: string[]): string[] {
    for (const [address, socket] of this.sockets) {
      if (!addresses.includes(address)) socket.destroy();
      if (socket.destroyed) this.sockets.delete(address);
    }
    const unanswered = addresses.filter((address) => this.sockets.get(address)?.connecting === false);
    for (const address of addresses) if (!this.sockets.has(address)) this.open(address);
    return unanswered;
  }

  private open(address: string): void {
    let url: URL;
    try {
      url = new URL(urlOf(parseAddress(address)));
    } catch {
      // The dialler reports an address that is malformed.
      return;
    }
    const port = Number(url.port || (url.protocol === "https:" ? 443 : 80));
    const socket = keepAlive(connect(port, url.hostname.replace(/^\[|\]$/g, "")));
    const end = (): void => void socket.destroy();
    // A TLS server answers plain text too, by closing.
    socket.on("data", end).on("end", end).on("error", end).write(`HEAD / HTTP/1.1\r\nHost: ${url.host}\r\n\r\n`);
    this.sockets.set(address, socket);
  }
}
