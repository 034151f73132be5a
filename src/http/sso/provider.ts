/** OpenID Connect's authorization code flow, with PKCE. openid-client makes every check of the protocol. */
import { buffer } from "node:stream/consumers";
import * as oidc from "openid-client";
import { messageOf } from "../../model/errors.js";
import { sendRequest } from "../../runtime/http-request.js";
import type { Claims } from "./rules.js";
import type { SsoSettings } from "./settings.js";

const TIMEOUT_SECONDS = 15;

/** What ties the provider's answer to the browser that asked. */
export interface Challenge {
  state: string;
  nonce: string;
  verifier: string;
}

/** Node's `fetch` would pass over the proxy that the environment names. */
const fetchByProxy: oidc.CustomFetch = async (address, { method, headers, body, signal }) => {
  const url = new URL(address);
  // Only a provider on loopback is reached without TLS.
  const options = { method, headers, signal: signal!, direct: url.protocol === "http:" };
  const answer = await sendRequest(url, options, (body as URLSearchParams | undefined)?.toString());
  const pairs = Object.entries(answer.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return new Response(await buffer(answer), { status: answer.statusCode!, headers: pairs });
};

function clientAuthOf({ clientSecret, clientAuth }: SsoSettings): oidc.ClientAuth {
  if (clientSecret === undefined) return oidc.None();
  return (server, ...rest) => {
    // Providers differ on how a Basic header's parts are encoded, and not on the body's.
    const offersPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    const post = clientAuth ? clientAuth === "post" : offersPost;
    (post ? oidc.ClientSecretPost : oidc.ClientSecretBasic)(clientSecret)(server, ...rest);
  };
}

function describeCause(cause: unknown): string | undefined {
  if (cause instanceof Error) return describeFailure(cause);
  if (cause instanceof Response) return String(cause.status);
  // Nothing else of a body is told, since it may hold tokens.
  const { attribute, body } = Object(cause) as { attribute?: string; body?: { issuer?: unknown } };
  return attribute === "issuer" ? `the provider calls itself ${JSON.stringify(body?.issuer)}` : undefined;
}

/** For the log. The library's own messages are general, and the particulars are in their fields and causes. */
export function describeFailure(error: unknown): string {
  const { error: code, error_description: description, cause } = Object(error) as Record<string, unknown>;
  const parts = [messageOf(error), code, description, describeCause(cause)];
  return parts.filter((part) => typeof part === "string").join(": ");
}

export const isRefusal = (error: unknown): boolean =>
  error instanceof oidc.AuthorizationResponseError && error.error === "access_denied";

export class Provider {
  private discovery: Promise<oidc.Configuration> | undefined;
  private readonly callback: string;

  constructor(private readonly settings: SsoSettings) {
    this.callback = `${settings.url}sso/callback`;
  }

  /** With `askAgain`, the provider asks who is there even if it knows. */
  async begin(askAgain: boolean): Promise<{ url: URL; challenge: Challenge }> {
    const challenge = { state: oidc.randomState(), nonce: oidc.randomNonce(), verifier: oidc.randomPKCECodeVerifier() };
    const url = oidc.buildAuthorizationUrl(await this.discover(), {
      redirect_uri: this.callback,
      scope: [...new Set(["openid", "email", "profile", ...this.settings.scopes])].join(" "),
      state: challenge.state,
      nonce: challenge.nonce,
      code_challenge: await oidc.calculatePKCECodeChallenge(challenge.verifier),
      code_challenge_method: "S256",
      ...(askAgain && { prompt: "login" }),
    });
    return { url, challenge };
  }

  /** `query` is what the provider sent the browser back with. */
  async finish(query: string, challenge: Challenge): Promise<{ subject: string; claims: Claims; idToken: string }> {
    const configuration = await this.discover();
    const tokens = await oidc.authorizationCodeGrant(configuration, new URL(this.callback + query), {
      expectedState: challenge.state,
      expectedNonce: challenge.nonce,
      pkceCodeVerifier: challenge.verifier,
    });
    const claims = tokens.claims()!;
    // Some providers give most claims only there.
    const more = configuration.serverMetadata().userinfo_endpoint
      ? await oidc.fetchUserInfo(configuration, tokens.access_token, claims.sub)
      : {};
    return { subject: claims.sub, claims: { ...more, ...claims }, idToken: tokens.id_token! };
  }

  /** Where the browser must go to sign out of the provider too, if that has such a place. */
  async signOutUrl(idToken: string | undefined): Promise<URL | undefined> {
    const configuration = await this.discover();
    if (!configuration.serverMetadata().end_session_endpoint) return undefined;
    return oidc.buildEndSessionUrl(configuration, {
      post_logout_redirect_uri: this.settings.url,
      ...(idToken && { id_token_hint: idToken }),
    });
  }

  /** At first need, and again after a failure: a provider that is down must not keep a node from starting. */
  private discover(): Promise<oidc.Configuration> {
    const { issuer, clientId } = this.settings;
    const server = new URL(issuer);
    const options = {
      [oidc.customFetch]: fetchByProxy,
      timeout: TIMEOUT_SECONDS,
      execute: server.protocol === "http:" ? [oidc.allowInsecureRequests] : [],
    };
    return (this.discovery ??= oidc
      .discovery(server, clientId, undefined, clientAuthOf(this.settings), options)
      .catch((cause: unknown) => {
        this.discovery = undefined;
        throw new Error("cannot read its .well-known/openid-configuration", { cause });
      }));
  }
}
