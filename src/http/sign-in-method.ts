/** How people sign in to the dashboard. The server writes this into the page, which imports this file too. */
export type SignInMethod = { by: "token" } | { by: "application" };
