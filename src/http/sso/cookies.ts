/** The cookies of single sign-on. No script can read them. */
import { createHash } from "node:crypto";
import type { Context } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { CookieOptions } from "hono/utils/cookie";

export class Cookies {
  private readonly prefix: string;
  private readonly options: CookieOptions;

  /** `url` is the dashboard's. */
  constructor(url: string) {
    const secure = url.startsWith("https:");
    // Clusters on other ports or paths of a host share its cookies. `__Host-` keeps other subdomains from setting these.
    this.prefix = `${secure ? "__Host-" : ""}carillon-${createHash("sha256").update(url).digest("hex").slice(0, 8)}-`;
    // Not Strict, or the browser would come back from the provider without them.
    this.options = { httpOnly: true, secure, sameSite: "Lax", path: "/" };
  }

  get(c: Context, name: string): string | undefined {
    return getCookie(c, this.prefix + name);
  }

  set(c: Context, name: string, value: string, milliseconds: number): void {
    setCookie(c, this.prefix + name, value, { ...this.options, maxAge: Math.ceil(milliseconds / 1000) });
  }

  delete(c: Context, name: string): void {
    deleteCookie(c, this.prefix + name, this.options);
  }
}
