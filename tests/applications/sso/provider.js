/** A real OpenID provider for the dashboard at the URL in its argument. Anyone may log in, by name alone. */
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const [dashboard] = process.argv.slice(2);
const GROUPS = { ada: ["platform"], bob: ["billing-team", "everyone"], eve: ["everyone"] };

const server = createServer();
await once(server.listen(0, "127.0.0.1"), "listening");
const issuer = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "carillon",
      client_secret: process.env.CLIENT_SECRET,
      redirect_uris: [`${dashboard}/sso/callback`],
      post_logout_redirect_uris: [`${dashboard}/`],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username"], groups: ["groups"] },
  findAccount: (_context, name) => ({
    accountId: name,
    claims: () => ({ sub: name, email: `${name}@example.com`, email_verified: true, groups: GROUPS[name] }),
  }),
  pkce: { required: () => true },
  // Its own pages would fetch fonts from the internet.
  features: {
    devInteractions: { enabled: false },
    rpInitiatedLogout: {
      logoutSource(context, form) {
        context.body = `<html>${form}<button form="op.logoutForm" name="logout" value="yes">Log out here too</button>`;
      },
    },
  },
  renderError: (context, fault) => void (context.body = fault),
});

async function logIn(request, response) {
  const { params, prompt, session } = await provider.interactionDetails(request, response);
  if (prompt.name === "login" && request.method === "GET") {
    const form = `<form method="post"><input name="name" aria-label="Account"><button>Log in</button></form>`;
    return response.setHeader("content-type", "text/html").end(form);
  }
  const accountId = new URLSearchParams(await text(request)).get("name") ?? session.accountId;
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = accountId
    ? { login: { accountId }, consent: { grantId: await grant.save() } }
    : { error: "access_denied" };
  return provider.interactionFinished(request, response, result);
}

const answer = provider.callback();
server.on(
  "request",
  (request, response) => void (request.url.startsWith("/interaction/") ? logIn : answer)(request, response),
);
console.log(`Listening on ${issuer}.`);
