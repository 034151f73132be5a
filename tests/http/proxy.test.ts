import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type RequestListener, type Server } from "node:http";
import https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { createProxy } from "proxy";
import { afterEach, expect, it, onTestFinished, vi } from "vitest";
import { connect, httpTask } from "../../src/index.js";
import { sendRequest } from "../../src/runtime/http-request.js";
import { VERSION } from "../../src/runtime/version.js";
import { runTask } from "../../src/testing/index.js";
import { SECRET } from "../alerts/kit.js";
import { startKit } from "../scheduler/kit.js";
import { makeCertificate } from "../support/certificate.js";

afterEach(() => void vi.unstubAllEnvs());

async function listen(server: Server) {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A forward proxy that asks for a password, and behind it one plain server and one with TLS. */
async function startNetwork() {
  const proxied: string[] = [];
  const proxy = createProxy(createServer());
  proxy.authenticate = ({ method, url, headers }) => {
    proxied.push(`${method} ${url}`);
    return headers["proxy-authorization"] === `Basic ${btoa("me:p@ss")}`;
  };
  const received: IncomingHttpHeaders[] = [];
  const answer: RequestListener = (request, response) => {
    received.push(request.headers);
    response.end("done");
  };
  const certificate = makeCertificate();
  const [through, plain, secure] = await Promise.all(
    [proxy, createServer(answer), https.createServer(certificate, answer)].map(listen),
  );
  vi.stubEnv("no_proxy", "nothing.invalid");
  for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, `http://me:p%40ss@${through}`);
  return { proxied, received, through, plain, secure, ca: certificate.cert };
}

it("takes webhooks, heartbeats and HTTP tasks through the proxy, each with a User-Agent", async () => {
  const { proxied, received, plain, secure, ca } = await startNetwork();
  const { s } = await startKit("memory:");
  await s.alerts.putDestination("hook", { type: "webhook", url: `https://${secure}/key`, secret: SECRET, ca });
  expect(await s.alerts.test()).toMatchObject([{ ok: true }]);
  await s.alerts.putDestination("monitor", { type: "heartbeat", url: `http://${plain}/ping` });
  await s.settleAlerts();
  for (const url of [`http://${plain}/job`, `https://${secure}/job`]) {
    expect(await runTask(httpTask("call", { url, ca }))).toMatchObject({ result: "done" });
  }
  const tunnel = `CONNECT ${secure}`;
  expect(proxied).toEqual([tunnel, `GET http://${plain}/ping`, `POST http://${plain}/job`, tunnel]);
  expect(received.map((headers) => headers["user-agent"])).toEqual(Array(4).fill(`carillon/${VERSION}`));
});

it("goes straight to a host in NO_PROXY, and from the client, and lets a task choose its User-Agent", async () => {
  const { proxied, received, plain } = await startNetwork();
  const url = `http://${plain}`;
  await expect(connect({ url, token: "t" }).jobs.list()).rejects.toThrow("not as a scheduler does");
  vi.stubEnv("no_proxy", "example.com,127.0.0.1");
  await runTask(httpTask("call", { url, headers: { "User-Agent": "mine" } }));
  expect(proxied).toEqual([]);
  expect(received.map((headers) => headers["user-agent"])).toEqual([`carillon/${VERSION}`, "mine"]);
});

it("checks the certificate behind the proxy, and reports a refusal or a bad setting without its password", async () => {
  const { received, through, secure } = await startNetwork();
  const { s } = await startKit("memory:");
  await s.alerts.putDestination("hook", { type: "webhook", url: `https://${secure}`, secret: SECRET });
  const errorWith = async (proxy: string) => {
    vi.stubEnv("https_proxy", proxy);
    return (await s.alerts.test())[0]!.error;
  };
  expect(await errorWith(`http://me:p%40ss@${through}`)).toBe("the connection failed (DEPTH_ZERO_SELF_SIGNED_CERT)");
  expect(await errorWith(`http://me:wrong@${through}`)).toBe("it answered with status 407");
  expect(await errorWith(`socks5://me:wrong@${through}`)).toBe("the connection failed (ERR_PROXY_INVALID_CONFIG)");
  expect(received).toEqual([]);
});

it("gives up on a proxy that never opens the tunnel", async () => {
  const abort = new AbortController();
  const silent = await listen(createServer().on("connect", () => abort.abort()));
  vi.stubEnv("no_proxy", "nothing.invalid");
  vi.stubEnv("https_proxy", `http://${silent}`);
  const request = sendRequest(new URL(`https://${silent}`), { method: "GET", signal: abort.signal });
  await expect(request).rejects.toMatchObject({ name: "AbortError" });
});
