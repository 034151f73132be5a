/**
 * Single sign-on's routes. A sign-in under way is held in the browser's cookie and a session in the store, so each
 * request may go to any node.
 */
import type { Context, Hono } from "hono";
import { z } from "zod";
import type { Actor, Services } from "../../operations/calls/operation.js";
import { authenticateSession, endOwnSession, startSession } from "../../operations/security/sessions.js";
import type { Logger } from "../../runtime/logger.js";
import { MINUTE } from "../../time/civil.js";
import { requireSameOrigin } from "../same-origin.js";
import type { SignOnFailure } from "../sign-in-method.js";
import { OPERATION_HEADER, PRIVATE } from "../wire.js";
import { Cookies } from "./cookies.js";
import { type Challenge, describeFailure, isRefusal, Provider } from "./provider.js";
import { accessOf, type Claims, describeClaims, fingerprintOf, nameOf } from "./rules.js";
import type { SsoSettings } from "./settings.js";

const SESSION = "session";
/** How long someone may take at the provider. */
const SIGN_IN_WITHIN = 15 * MINUTE;

/** A page of the dashboard to return to. It can lead nowhere else, and fits in a cookie. */
const pageSchema = z.string().startsWith("#/").max(1000).catch("#/");

export class SignOn {
  private readonly provider: Provider;
  private readonly cookies: Cookies;
  private readonly rules: Set<string>;

  constructor(
    readonly settings: SsoSettings,
    private readonly services: Services,
    private readonly logger: Logger,
  ) {
    this.provider = new Provider(settings);
    this.cookies = new Cookies(settings.url);
    this.rules = new Set(settings.allow.map((rule) => fingerprintOf(settings, rule)));
  }

  serve(app: Hono): void {
    app.use("/sso/*", (c, next) => {
      for (const [name, value] of Object.entries(PRIVATE)) c.header(name, value);
      return next();
    });
    app.get("/sso/sign-in", (c) => this.begin(c).catch((error: unknown) => this.fail(c, error)));
    app.get("/sso/callback", (c) => this.finish(c).catch((error: unknown) => this.fail(c, error)));
    app.post("/sso/sign-out", (c) => this.signOut(c));
  }

  /** Undefined if the request has no session's cookie. */
  identify(c: Context): Promise<Actor> | undefined {
    const secret = this.cookies.get(c, SESSION);
    if (secret === undefined) return undefined;
    requireSameOrigin(c.req.raw);
    return authenticateSession(this.services, secret, this.rules);
  }

  private async begin(c: Context): Promise<Response> {
    const { url, challenge } = await this.provider.begin(c.req.query("again") !== undefined);
    const { state, nonce, verifier } = challenge;
    // One for each sign-in, as several tabs may be at the provider at once.
    this.cookies.set(
      c,
      `sign-in-${state}`,
      [nonce, verifier, pageSchema.parse(c.req.query("to"))].join("."),
      SIGN_IN_WITHIN,
    );
    return c.redirect(url);
  }

  /** The sign-in that this browser began, which can be finished only once. */
  private takeSignIn(c: Context): { challenge: Challenge; page: string } | undefined {
    const state = c.req.query("state") ?? "";
    const [, nonce, verifier, page] =
      /^([\w-]+)\.([\w-]+)\.(.*)/.exec(this.cookies.get(c, `sign-in-${state}`) ?? "") ?? [];
    if (!nonce || !verifier) return undefined;
    this.cookies.delete(c, `sign-in-${state}`);
    return { challenge: { state, nonce, verifier }, page: pageSchema.parse(page) };
  }

  private async finish(c: Context): Promise<Response> {
    const { settings, services } = this;
    const begun = this.takeSignIn(c);
    if (!begun) return this.turnBack(c, "expired");
    const { subject, claims, idToken } = await this.provider.finish(new URL(c.req.url).search, begun.challenge);
    // Once its cookie is replaced, signing out could not reach an earlier session.
    await this.endSession(c);
    const access = accessOf(settings, claims);
    if (!access) return this.turnAway(c, subject, claims);
    const name = nameOf(settings, claims);
    if (name === undefined) throw new Error(`the claim ${settings.nameClaim ?? "sub"} gives no name for ${subject}`);
    const secret = await startSession(services, { ...access, name, subject, idToken }, settings.sessionLength);
    this.cookies.set(c, SESSION, secret, settings.sessionLength);
    return c.redirect(new URL(begun.page, settings.url));
  }

  private async signOut(c: Context): Promise<Response> {
    requireSameOrigin(c.req.raw);
    const ended = await this.endSession(c);
    const asksProvider = ended && this.settings.signOutAtProvider;
    const next = asksProvider
      ? await this.provider.signOutUrl(ended.idToken).catch((error: unknown) => this.warn("sign someone out", error))
      : undefined;
    return c.json({ next: next?.href ?? null }, 200, { [OPERATION_HEADER]: "sign-out" });
  }

  private async endSession(c: Context): ReturnType<typeof endOwnSession> {
    const secret = this.cookies.get(c, SESSION);
    if (secret === undefined) return undefined;
    const ended = await endOwnSession(this.services, secret);
    this.cookies.delete(c, SESSION);
    return ended;
  }

  /** The log has what an admin needs to mend a rule. */
  private turnAway(c: Context, subject: string, claims: Claims): Response {
    const given = describeClaims(this.settings, claims);
    const name = nameOf(this.settings, claims) ?? subject;
    this.logger.warn({ subject }, `No rule of single sign-on lets in ${name}, whose claims are ${given}`);
    return this.turnBack(c, "not-allowed");
  }

  private fail(c: Context, error: unknown): Response {
    this.warn("sign someone in", error);
    return this.turnBack(c, isRefusal(error) ? "refused" : "failed");
  }

  private warn(what: string, error: unknown): undefined {
    this.logger.warn({}, `Could not ${what} through ${this.settings.issuer}: ${describeFailure(error)}`);
  }

  /** The page has its own words for each failure, so that a link cannot make it say anything else. */
  private turnBack(c: Context, failure: SignOnFailure): Response {
    return c.redirect(`${this.settings.url}#failure=${failure}`);
  }
}
