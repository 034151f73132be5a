import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app/app.js";
import { followSignOut } from "./app/credential.js";
import { queryClient } from "./app/queries.js";
import { followSignInLink } from "./app/sign-in-link.js";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/rail.css";
import "./styles/figures.css";
import "./styles/run.css";
import "./styles/freshness.css";
import "./styles/lists.css";
import "./styles/edits.css";
import "./styles/narrow.css";

followSignInLink();
addEventListener("hashchange", followSignInLink);
addEventListener("storage", followSignOut);
// A page that Back or Forward restores has missed the events of the meantime.
addEventListener("pageshow", followSignOut);

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
