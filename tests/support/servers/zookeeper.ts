import { rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { tempDir, TestProcess } from "../process.js";
import { programPath } from "../programs.js";
import { type Server, type Settings, startServer } from "./server.js";

export interface ZooKeeperServer extends Server {
  /** Crashes the server, deletes all its data and starts it again on the same port. */
  wipe(): Promise<void>;
}

const JAVA_FLAGS = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

/** `settings` are those of zoo.cfg. Sessions may last from 400 ms to a minute. */
export async function startZooKeeper({ settings }: { settings?: Settings } = {}): Promise<ZooKeeperServer> {
  const jar = programPath("zookeeper");
  const classPath = `${join(dirname(jar), "slf4j-simple.jar")}:${jar}`;
  const folder = tempDir();
  const dataDir = join(folder, "data");
  const server = await startServer({
    folder,
    launch(port) {
      const all = {
        dataDir,
        clientPort: port,
        clientPortAddress: "127.0.0.1",
        tickTime: 200,
        maxSessionTimeout: 60_000,
        maxClientCnxns: 0,
        preAllocSize: 1024,
        "admin.enableServer": false,
        "4lw.commands.whitelist": "*",
        ...settings,
      };
      const lines = Object.entries(all).map(([name, value]) => `${name}=${value}\n`);
      const config = join(folder, "zoo.cfg");
      writeFileSync(config, lines.join(""));
      const main = "org.apache.zookeeper.server.ZooKeeperServerMain";
      return new TestProcess(programPath("java"), [...JAVA_FLAGS, "-cp", classPath, main, config]);
    },
    url: (port) => `zookeeper://127.0.0.1:${port}`,
    // The container manager is the last part to start.
    readyLine: /ContainerManager - Using checkIntervalMs/,
    async verify(port) {
      const socket = connect(port, "127.0.0.1");
      socket.write("conf");
      const answer = await text(socket);
      if (!answer.includes(dataDir)) throw new Error(`Port ${port} is not our ZooKeeper's. It answered: ${answer}`);
    },
    shutDownSignal: "SIGTERM",
    discardSignal: "SIGKILL",
  });
  return Object.assign(server, {
    async wipe(): Promise<void> {
      await server.crash();
      rmSync(dataDir, { recursive: true });
      await server.start();
    },
  });
}
