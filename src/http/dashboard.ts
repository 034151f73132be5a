/** The dashboard's files. They hold nothing of the cluster, so they are open; its data comes through the API. */
import { readFile } from "node:fs/promises";
import type { Context, Hono } from "hono";
import { getMimeType } from "hono/utils/mime";

// The same from src/http as from dist/http.
const FOLDER = new URL("../../dist/dashboard/", import.meta.url);

/** The page holds a token, so it may run only its own code, talk only to this server, and never be framed. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "font", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

async function sendFile(c: Context, path: string, caching: string): Promise<Response> {
  const content = await readFile(new URL(path, FOLDER)).catch(() => undefined);
  if (!content) return c.text("This is not a file of the dashboard, or the dashboard has not been built.\n", 404);
  return c.body(content, 200, {
    "content-type": getMimeType(path) ?? "application/octet-stream",
    "cache-control": caching,
    "content-security-policy": POLICY,
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
  });
}

export function serveDashboard(app: Hono): void {
  app.get("/", (c) => sendFile(c, "index.html", "no-cache"));
  // An asset's name holds a hash of its content.
  app.get("/assets/:file", (c) => {
    const file = c.req.param("file");
    return /^[\w-]+\.\w+$/.test(file) ? sendFile(c, `assets/${file}`, "max-age=31536000, immutable") : c.notFound();
  });
}
