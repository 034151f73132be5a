import { commandsPage } from "./commands.js";
import { methodsPage } from "./methods.js";
import { routesPage } from "./routes.js";
import { settingsPage } from "./settings.js";

const NOTICE = "<!-- Made from the source by `npm run reference`. Edit the descriptions there, not this page. -->";

/** The text of each generated page, by its path. */
export function referencePages(): [string, string][] {
  const pages = { methods: methodsPage, routes: routesPage, commands: commandsPage, settings: settingsPage };
  return Object.entries(pages).map(([name, page]) => [`docs/reference/${name}.md`, `${NOTICE}\n\n${page()}\n`]);
}
