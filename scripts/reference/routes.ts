import { API_ROOT, EVENTS_PATH, routeOf } from "#built/http/wire.js";
import { listOperations } from "#built/operations/index.js";
import { anchorOf, blocks, code, table } from "./markdown.js";

const INTRODUCTION = `# Routes

Every path is below \`${API_ROOT}\`. The fields that a path does not name go in the query of a GET or a DELETE, and in the
JSON body of a POST or a PUT. Each route's method says what they mean, and [HTTP API](api.md) how to send them and what
comes back. A node serves the same as an OpenAPI document, at \`${API_ROOT}/openapi.json\`.

The [role](../production/security.md#tokens) is the least that a token needs. With a star, the token must also not be
limited to groups.`;

export function routesPage(): string {
  const rows = listOperations()
    .map(({ name, operation }) => ({ name, operation, ...routeOf(operation) }))
    .sort((a, b) => a.path.localeCompare(b.path, "en"))
    .map(({ name, operation, pathFields }) => [
      code(operation.route),
      `[${name}](methods.md${anchorOf(name)})`,
      operation.role + (operation.scope === "cluster" ? "\\*" : ""),
      Object.keys(operation.input.shape)
        .filter((field) => !pathFields.includes(field))
        .map(code)
        .join(", "),
    ]);
  const events = [code(`GET ${EVENTS_PATH}`), "[events](api.md#events)", "viewer", ""];
  return blocks(INTRODUCTION, table(["Route", "Method", "Role", "Other fields"], [...rows, events]));
}
