/** The dashboard's files. They hold nothing of the cluster, so they are open; its data comes through the API. */
import { getMimeType } from "hono/utils/mime";
import type { SignInMethod } from "./sign-in-method.js";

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

function fileResponse(path: string, content: Buffer<ArrayBuffer> | string, caching: string): Response {
  const headers = {
    "content-type": getMimeType(path) ?? "application/octet-stream",
    "cache-control": caching,
    "content-security-policy": POLICY,
    // With "no-referrer", some browsers also hide the `Origin` that tells the page's own requests from another site's.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
  };
  return new Response(content, { headers });
}

/** The page's addresses are relative. If its own does not end in a slash, they must start with its `lastSegment`. */
export async function dashboardPage(method: SignInMethod, lastSegment = ""): Promise<Response> {
  const html = String(await readFile("index.html"))
    .replace("SIGN_IN_METHOD", encodeURIComponent(JSON.stringify(method)))
    .replaceAll('"./assets/', lastSegment ? `"./${lastSegment}/assets/` : '"./assets/');
  return fileResponse("index.html", html, "no-cache");
}

export async function dashboardAsset(name: string): Promise<Response> {
  const content = /^[\w-]+\.\w+$/.test(name) ? await readFile(`assets/${name}`) : undefined;
  if (!content) return new Response("This is not a file of the dashboard.\n", { status: 404 });
  // An asset's name holds a hash of its content.
  return fileResponse(name, content, "max-age=31536000, immutable");
}
