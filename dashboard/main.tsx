import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app/app.js";
import { queryClient } from "./app/queries.js";
import { takeTokenFromAddress } from "./app/token.js";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/rail.css";
import "./styles/figures.css";
import "./styles/run.css";
import "./styles/narrow.css";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);

createRoot(document.getElementById("root")!).render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
);
