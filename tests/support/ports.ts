import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

const handedOut = new Set<number>();

/**
 * A loopback port that is free now. It lies below the range that the system gives to outgoing connections, so that
 * none of them takes it while its server restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}
