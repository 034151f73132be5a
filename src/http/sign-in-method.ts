/** What the server tells the dashboard about signing in. The page imports this file too. */

/** It is written into the page. With a provider, `url` is the one address of the dashboard that the provider knows. */
export type SignInMethod = { by: "token" } | { by: "application" } | { by: "provider"; url: string };

/** Why single sign-on has sent the browser back without a session. */
export type SignOnFailure = "not-allowed" | "refused" | "expired" | "failed";
