/** The dashboard's files. They hold nothing of the cluster, so they are open; its data comes through the API. */
import type { Context, Hono } from "hono";
import { getMimeType } from "hono/utils/mime";

/** The page holds a token, so it may run only its own code, talk only to this server, and never be framed. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "font", "connect"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

/** The build puts every file, in base64, into one module, which a bundler follows like any other. */
async function readFile(path: string): Promise<Buffer<ArrayBuffer> | undefined> {
  // @ts-expect-error: the module is made after this file is compiled, and has no declarations.
  const { FILES } = (await import("#built/dashboard/files.js")) as { FILES: Record<string, string> };
  return Object.hasOwn(FILES, path) ? Buffer.from(FILES[path]!, "base64") : undefined;
}

async function sendFile(c: Context, path: string, caching: string): Promise<Response> {
  const content = await readFile(path);
  if (!content) return c.text("This is not a file of the dashboard.\n", 404);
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
