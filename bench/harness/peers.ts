/** Runs the programs in peers/. */
import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { freePort, tempDir, TestProcess } from "../../tests/support/process.js";
import { programPath } from "../../tests/support/programs.js";
import { type Ask, whenReady } from "./ask.js";
import { benchFile } from "./cluster.js";
import type { Contender, Running, Setting } from "./contender.js";
import type { Options } from "./options.js";
import { newStore } from "./stores.js";

export const QUARTZ = "Quartz";
export const QUARTZ_RAM = "Quartz, RAMJobStore";
export const BULLMQ = "BullMQ";
export const GRAPHILE = "graphile-worker";
export const PG_BOSS = "pg-boss";

type Command = [program: string, ...args: string[]];

const JARS = ["quartz2", "HikariCP", "postgresql", "slf4j-api", "slf4j-nop"].map((jar) => `/usr/share/java/${jar}.jar`);
let classes: string | undefined;

export function javaCommand(...args: string[]): Command {
  if (!JARS.every((jar) => existsSync(jar))) {
    throw new Error("Quartz is missing (apt-get install libquartz2-java libhikaricp-java libpostgresql-jdbc-java)");
  }
  const java = programPath("java");
  if (!classes) {
    classes = tempDir();
    const sources = ["QuartzPeer", "QuartzCron"].map((name) => benchFile(`peers/${name}.java`));
    execFileSync(`${java}c`, ["-cp", JARS.join(delimiter), "-d", classes, ...sources], { stdio: "inherit" });
  }
  return [java, "-cp", [classes, ...JARS].join(delimiter), ...args];
}

function nodeCommand({ peerNode = process.execPath }: Options, ...args: string[]): Command {
  const version = existsSync(peerNode) ? execFileSync(peerNode, ["-p", "process.versions.node"]).toString() : "";
  if (!(parseInt(version) >= 22)) {
    throw new Error(
      `The peers need Node 22 or later, which ${peerNode} is not. One way to get it:\n` +
        '  micromamba create -y -p ~/node24 -c conda-forge "nodejs=24"\n' +
        "Then set BENCH_PEER_NODE, or give --peer-node, as ~/node24/bin/node",
    );
  }
  const changedAt = (file: string): number => statSync(benchFile(file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt("peers/node_modules/.package-lock.json") < changedAt("peers/package-lock.json")) {
    const env = { ...process.env, PATH: `${dirname(peerNode)}${delimiter}${process.env.PATH}` };
    execFileSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: benchFile("peers"), env, stdio: ["ignore", 2, 2] });
  }
  return [peerNode, ...args];
}

async function startRedis({ defer }: Setting): Promise<Running["store"]> {
  const port = await freePort();
  const flags = ["--bind", "127.0.0.1", "--port", String(port), "--save", ""];
  // Rewriting the log is upkeep, which is kept out of the timed part as PostgreSQL's checkpoint is.
  const durable = ["--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0"];
  const redis = new TestProcess("redis-server", [...flags, ...durable], { cwd: tempDir() });
  if (!redis.pid) throw new Error("Redis is missing (apt-get install redis-server)");
  defer(() => redis.kill());
  await redis.waitFor(/Ready to accept connections/);
  return { url: `redis://127.0.0.1:${port}`, roles: { database: [redis.pid] }, tidy: async () => {} };
}

interface Peer extends Omit<Contender, "start"> {
  store: "postgres" | "redis" | "memory";
  addsEveryFire?: boolean;
  command(options: Options): Command;
}

const quartz = (): Command => javaCommand("QuartzPeer");
export const script = (name: string) => (options: Options) => nodeCommand(options, benchFile(`peers/${name}.js`));
const queue = { store: "postgres", addsEveryFire: true } as const;

const PEERS: Peer[] = [
  { name: QUARTZ, store: "postgres", largestBurst: 5000, likelyRate: 200, command: quartz },
  { name: QUARTZ_RAM, store: "memory", likelyRate: 20_000, command: quartz },
  { name: BULLMQ, store: "redis", largestBurst: 20_000, likelyRate: 2000, command: script("bullmq") },
  { name: GRAPHILE, ...queue, likelyRate: 25_000, command: script("graphile-worker") },
  { name: PG_BOSS, ...queue, likelyRate: 2000, command: script("pg-boss") },
];

export async function startProgram(
  [program, ...args]: Command,
  store: string,
  { log, keys, defer }: Setting,
): Promise<{ pid: number; ask: Ask }> {
  const env = { BENCH_STORE: store, BENCH_FIRES: log.path, BENCH_KEYS: JSON.stringify(keys ?? null) };
  const child = new TestProcess(program, args, { env });
  defer(() => child.kill());
  return { pid: child.pid, ask: await whenReady(child) };
}

async function start(peer: Peer, command: Command, setting: Setting): Promise<Running> {
  let store: Running["store"];
  if (peer.store === "redis") {
    store = await startRedis(setting);
  } else {
    const database = (store = await newStore(peer.store));
    setting.defer(() => database.drop());
  }
  const { pid, ask } = await startProgram(command, store.url, setting);
  return {
    store,
    roles: { scheduler: [pid] },
    addsEveryFire: peer.addsEveryFire,
    add: ({ first, count, start, seconds = 0 }) => ask("add", first, count, start, seconds),
    runParent: async (count) => Number(await ask("parent", count)),
    isSettled: async () => (await ask("settled")) === "true",
  };
}

export function isChosen(name: string, { peers }: Options): boolean {
  return peers === true || (peers ?? []).includes(name.split(",")[0]!.toLowerCase());
}

export function checkPeerNames({ peers }: Options): void {
  const names = Array.isArray(peers) ? peers : [];
  const unknown = names.find((name) => !PEERS.some((peer) => peer.name.toLowerCase() === name));
  if (unknown) throw new Error(`There is no peer "${unknown}". Name the workloads before --peers.`);
}

/** Those of the named peers that --peers asks for. Throws now, not after a long wait, if one cannot be run. */
export function peers(names: string[], options: Options): Contender[] {
  return PEERS.filter(({ name }) => names.includes(name) && isChosen(name, options)).map((peer) => {
    const command = peer.command(options);
    return { ...peer, start: (setting) => start(peer, command, setting) };
  });
}
