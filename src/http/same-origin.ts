import { CarillonError } from "../model/errors.js";

/**
 * A browser adds its cookies to a request whichever page makes it, so a cookie counts only if the page is of this origin.
 * `SameSite` is not enough: it trusts other ports and subdomains, and an application's cookies may not have it.
 *
 * Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback, but `Origin` with every change. Programs send neither.
 */
export function requireSameOrigin({ headers, url }: Request): void {
  const site = headers.get("sec-fetch-site");
  if (site === "same-origin" || site === "none") return;
  if (site !== null) throw new CarillonError("forbidden", "a page of another site may not use your sign-in");
  const origin = headers.get("origin");
  if (origin === null || URL.parse(origin)?.host === (headers.get("host") ?? new URL(url).host)) return;
  throw new CarillonError(
    "forbidden",
    "a page of another site may not use your sign-in. If this is the dashboard's own page, its proxy must pass on the Host header",
  );
}
