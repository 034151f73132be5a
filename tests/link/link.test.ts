import { readFileSync } from "node:fs";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { Transcript } from "../../src/link/handshake.js";
import { pipe } from "../../src/link/pipe.js";
import { parseSecrets } from "../../src/link/secret.js";
import { listen } from "../../src/runtime/listener.js";
import { makeCertificate } from "../support/certificate.js";
import { freePort } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { SECRET, startAcceptor, startDialer, watch } from "./support.js";

const OTHER = "another-secret-for-tests";

async function linked(options = {}) {
  const acceptor = await startAcceptor(options);
  const sockets: Socket[] = [];
  acceptor.server.on("upgrade", (_request, socket: Socket) => sockets.push(socket));
  const dialling = startDialer([acceptor.url], options);
  await expect.poll(() => acceptor.links.length + dialling.links.length).toBe(2);
  return { acceptor, dialling, sockets };
}

describe.each(["pipe", "socket"])("a %s channel", (kind) => {
  async function ends() {
    if (kind === "pipe") return pipe();
    const both: any[] = [];
    const onChannel = (channel) => both.push(channel);
    startDialer([(await startAcceptor({ onChannel })).url], { onChannel });
    await expect.poll(() => both.length).toBe(2);
    return both;
  }

  test("delivers in order what was sent before listening or closing, and closes each end once", async () => {
    const [a, b] = await ends();
    const texts = ["one", "二", "x".repeat(3_000_000)];
    for (const text of texts) a.send(text);
    const first = watch(a);
    a.close(`goodbye ${"é".repeat(200)}`);
    a.close("again");
    a.send("too late");
    const second = watch(b);
    expect(second.texts).toEqual([]);
    await expect.poll(() => second.closed).toEqual([expect.stringMatching(/^goodbye é+$/)]);
    expect(second.texts).toEqual(texts);
    expect(first.closed).toHaveLength(1);
  });

  test("closes when a handler throws", async () => {
    const [a, b] = await ends();
    const sender = watch(a);
    const events: string[] = [];
    b.listen({
      message(text) {
        events.push(text);
        throw new Error("unreadable");
      },
      closed: (reason) => events.push(reason),
    });
    a.send("1");
    a.send("2");
    await expect.poll(() => sender.closed).toEqual(["unreadable"]);
    expect(events).toEqual(["1", "unreadable"]);
  });
});

test("secrets are lists, and a short one is refused without being shown", () => {
  expect(parseSecrets(` ${SECRET}, ${OTHER}\n`)).toEqual([SECRET, OTHER]);
  for (const bad of ["", "hunter2", [SECRET, "hunter2"], []]) {
    expect(() => parseSecrets(bad)).toThrow(/^(?!.*hunter2).*at least 16 characters.*openssl rand/);
  }
});

describe("a listener", () => {
  test("binds loopback for a bare port and names a port in use", async () => {
    const { url, advertised, port } = await startAcceptor();
    expect([url, advertised]).toEqual([`http://127.0.0.1:${port}`, url]);
    await expect(listen({ address: `${port}` })).rejects.toThrow(`127.0.0.1:${port}: the port is already in use`);
  });

  test("completes what it is told to advertise", async () => {
    const { advertised, port } = await startAcceptor({ advertise: "Node-1" });
    expect(advertised).toBe(`http://node-1:${port}`);
    expect((await startAcceptor({ advertise: "https://edge/a/" })).advertised).toBe("https://edge:443/a");
    const pod = await startAcceptor({ advertise: "FD00:10:244::1:5" });
    expect(pod.advertised).toBe(`http://[fd00:10:244::1:5]:${pod.port}`);
  });

  test.each([
    [{ address: "localhost" }, "expected a port"],
    [{ address: "127.0.0.1:70000" }, "up to 65535"],
    [{ address: "0", advertise: "0.0.0.0:1" }, "other hosts can dial"],
    [{ address: "0", advertise: "::" }, "other hosts can dial"],
    [{ address: "0", advertise: "http://me:hunter2@host" }, /^"host" is not an address/],
    [{ address: "0", tls: { cert: "cert.pem", key: "key.pem" } }, "as PEM text"],
  ])("refuses %j", (options, message) => expect(listen(options)).rejects.toThrow(message));
});

describe("the handshake", () => {
  test("accepts any listed secret", async () => {
    const acceptor = await startAcceptor({ secrets: [SECRET, OTHER] });
    const { links } = startDialer([acceptor.url], { secrets: [OTHER, SECRET] });
    await expect.poll(() => links.length).toBe(1);
  });

  test.each([
    [{ secrets: [OTHER] }, "the secrets differ"],
    [{ cluster: "staging" }, 'not in the cluster "staging"'],
    [{ role: "node" as const }, "both ends are nodes"],
  ])("refuses %j, and each end logs that once", async (options, reason) => {
    const acceptor = await startAcceptor();
    const { dialer, failures, logger } = startDialer([acceptor.url], options);
    await expect.poll(() => failures.length).toBeGreaterThan(2);
    expect(dialer.unreachable()).toEqual([{ address: acceptor.url, reason: expect.stringContaining(reason) }]);
    expect(logger.warnings).toEqual([expect.stringContaining(acceptor.url)]);
    expect(acceptor.logger.warnings).toEqual([expect.stringContaining(reason)]);
    expect(acceptor.links).toEqual([]);
  });

  test("the dialler refuses a listener that proves a secret it does not know", async () => {
    const acceptor = await startAcceptor({ secrets: [OTHER, SECRET] });
    const { failures, links } = startDialer([acceptor.url]);
    await expect.poll(() => failures[0]).toContain("the secrets differ");
    expect(links).toEqual([]);
  });

  async function rawClient() {
    const acceptor = await startAcceptor();
    const client = new WebSocket(`${acceptor.url}/link`).on("error", () => {});
    await once(client, "open");
    return { acceptor, client };
  }

  test("names both sides' versions when none is shared", async () => {
    const { client } = await rawClient();
    const hello = { versions: [7, 8], role: "executor", cluster: "default", address: "a:1", nonce: "0".repeat(32) };
    client.send(JSON.stringify({ type: "hello", ...hello }));
    const refusal = JSON.parse(String((await once(client, "message"))[0]));
    expect(refusal).toMatchObject({ code: "version", reason: expect.stringContaining("speaks 7, 8 and the node 1") });
  });

  test("hangs up on a large message before the proof, without reading it all", async () => {
    const { acceptor, client } = await rawClient();
    client.send("x".repeat(20_000_000));
    expect((await once(client, "close"))[0]).toBe(1006);
    expect(acceptor.links).toEqual([]);
  });

  test("times out at both ends, while a link that is silent for as long stands", async () => {
    const silent = await linked();
    const { client } = await rawClient();
    const mute = await listen({ address: "0" });
    onTestFinished(() => mute.close());
    mute.server.on("upgrade", () => {});
    const { failures } = startDialer([mute.url]);
    await once(client, "close");
    await expect.poll(() => failures[0]).toContain("timed out");
    expect([silent.acceptor.links[0].closed, silent.dialling.links[0].closed]).toEqual([[], []]);
  });

  test("reports what does not speak the protocol", async () => {
    const [web, chat] = [await listen({ address: "0" }), await listen({ address: "0" })];
    web.server.on("request", (_request, response) => response.end("hello"));
    new WebSocketServer({ server: chat.server }).on("connection", (client) => client.send("hi"));
    const port = await freePort();
    const ssh = createServer((socket) =>
      socket
        .on("error", () => {})
        .resume()
        .end("SSH-2.0\r\n"),
    );
    await once(ssh.listen(port, "127.0.0.1"), "listening");
    for (const server of [web, chat, ssh]) onTestFinished(() => void server.close());
    const { dialer } = startDialer([web.url, chat.url, `127.0.0.1:${port}`, "no address"]);
    const foreign = expect.stringContaining("does not speak Carillon's protocol");
    await expect
      .poll(() => dialer.unreachable().map(({ reason }) => reason))
      .toEqual([foreign, foreign, foreign, expect.stringContaining("is not an address")]);
  });

  test("a node reached under another name gives only its directory, and an executor refuses", async () => {
    const node = await startAcceptor({ directory: () => ["http://a:1", "http://b:2"] });
    const executor = await startAcceptor({ role: "executor" });
    const [toNode, toExecutor] = [await startProxy(node.port), await startProxy(executor.port)];
    for (const proxy of [toNode, toExecutor]) onTestFinished(() => proxy.stop());
    const { directories } = startDialer([toNode.through(node.url)]);
    const { failures } = startDialer([toExecutor.through(executor.url)], { role: "node" });
    await expect.poll(() => directories[0]).toEqual(["http://a:1", "http://b:2"]);
    await expect.poll(() => failures[0]).toContain(`dialled as 127.0.0.1:${toExecutor.port} but advertises`);
    expect([...node.links, ...executor.links]).toEqual([]);
  });

  test("runs over TLS, and checks the certificate", async () => {
    const { cert, key } = makeCertificate();
    const { acceptor, dialling } = await linked({ tls: { cert, key }, ca: cert });
    acceptor.links[0].channel.send("x".repeat(500_000));
    await expect.poll(() => dialling.links[0].texts[0]?.length).toBe(500_000);
    const { failures } = startDialer([acceptor.url]);
    await expect.poll(() => failures[0]).toMatch(/self.signed/);
  });
});

describe("a dialler", () => {
  test("redials a listed address, and leaves the link to an unlisted one alone", async () => {
    const { acceptor, dialling } = await linked();
    acceptor.links[0].channel.close("restart");
    await expect.poll(() => dialling.links.length).toBe(2);
    dialling.dialer.keep([]);
    acceptor.links[1].channel.send("still here");
    await expect.poll(() => dialling.links[1].texts).toEqual(["still here"]);
    expect(dialling.links[1].closed).toEqual([]);
  });

  test("keeps one link to a listener that has two addresses", async () => {
    const port = await freePort();
    const proxy = await startProxy(port);
    onTestFinished(() => proxy.stop());
    const acceptor = await startAcceptor({ address: `${port}`, advertise: `127.0.0.1:${proxy.port}` });
    const { links } = startDialer([acceptor.url, acceptor.advertised]);
    await expect.poll(() => acceptor.links.map(({ closed }) => closed.length).sort((a, b) => a - b)).toEqual([0, 1]);
    expect(links).toHaveLength(1);
  });

  test("replaces a lifeline that a proxy closes, and loses the link when it cannot", async () => {
    const { acceptor, dialling, sockets } = await linked();
    const closings = () => [...dialling.links[0].closed, ...acceptor.links[0].closed];
    await expect.poll(() => sockets[1]?.bytesWritten).toBeGreaterThan(350);
    sockets[1].end();
    await expect.poll(() => sockets[2]?.bytesWritten).toBeGreaterThan(350);
    await sleep(2500);
    expect(closings()).toEqual([]);
    acceptor.server.on("connection", (socket) => socket.destroy());
    sockets[2].end();
    await expect.poll(closings).toHaveLength(2);
    expect(closings().join()).toContain("lifeline");
  });

  test("closes the lifeline with its link", async () => {
    const { dialling, sockets } = await linked();
    await expect.poll(() => sockets[1]?.bytesWritten).toBeGreaterThan(350);
    dialling.links[0].channel.close("done");
    await expect.poll(() => sockets[1].destroyed).toBe(true);
  });
});

test("the protocol's page gives a true example of a proof", () => {
  const hello = {
    versions: [1],
    role: "executor",
    cluster: "default",
    address: "127.0.0.1:7420",
    nonce: "a".repeat(32),
  };
  const challenge = { version: 1, role: "node", nonce: "b".repeat(32) };
  const { proof } = new Transcript(["0123456789abcdef"], hello as never, challenge as never).sign({ type: "proof" });
  expect(readFileSync("docs/internals/protocol.md", "utf8")).toContain(proof);
});
