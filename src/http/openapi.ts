/** The OpenAPI 3.1 document, made from the table of operations. */
import { z } from "zod";
import { clusterEventSchema } from "../model/cluster-events.js";
import { listOperations } from "../operations/index.js";
import type { AnyOperation } from "../operations/calls/operation.js";
import { VERSION } from "../runtime/version.js";
import { PATH_FIELD } from "./paths.js";
import { API_ROOT, errorBodySchema, EVENTS_PATH, routeOf } from "./wire.js";

type Schema = z.core.JSONSchema.BaseSchema;
type Components = Record<string, Schema>;

/** Named schemas move to `components`. An input's differs from an output's, where defaults are filled in. */
function convert(schema: z.ZodType, io: "input" | "output", components: Components): Schema {
  const suffix = io === "input" ? "Input" : "";
  // In a list, so that a schema which has a name is referred to like any other.
  const text = JSON.stringify(z.toJSONSchema(z.array(schema), { io, unrepresentable: "any" }));
  const { items, $defs = {} } = JSON.parse(text, (key, value: unknown) =>
    key === "$ref" && typeof value === "string" ? value.replace("#/$defs/", "#/components/schemas/") + suffix : value,
  ) as Schema;
  for (const [name, named] of Object.entries($defs)) components[name + suffix] = named;
  return items as Schema;
}

const content = (schema: Schema, type = "application/json"): object => ({ content: { [type]: { schema } } });
const REFUSAL = { $ref: "#/components/responses/Error" };

function describeOperation(name: string, operation: AnyOperation, components: Components): object {
  const { pathFields, hasBody } = routeOf(operation);
  const { properties = {}, required = [] } = convert(z.object(operation.input.shape), "input", components);
  const inBody = (field: string): boolean => hasBody && !pathFields.includes(field);
  const fields = Object.entries(properties);
  const parameters = fields
    .filter(([field]) => !inBody(field))
    .map(([field, schema]) => ({
      name: field,
      in: pathFields.includes(field) ? "path" : "query",
      required: pathFields.includes(field) || required.includes(field),
      ...(typeof schema === "object" && schema.type === "object" ? content(schema) : { schema }),
    }));
  const body: Schema = {
    type: "object",
    properties: Object.fromEntries(fields.filter(([field]) => inBody(field))),
    required: required.filter(inBody),
    additionalProperties: false,
  };
  const reach = operation.scope === "cluster" ? ", and a token that is not limited to groups" : "";
  return {
    operationId: name,
    tags: [name.split(".")[0]],
    summary: operation.summary,
    description: `Needs the ${operation.role} role${reach}.`,
    parameters,
    ...(fields.some(([field]) => inBody(field)) && {
      requestBody: { required: required.some(inBody), ...content(body) },
    }),
    responses: {
      200: { description: "Success", ...content(convert(operation.output, "output", components)) },
      default: REFUSAL,
    },
  };
}

export function createOpenApi(): object {
  const schemas: Components = {};
  const paths: Record<string, Record<string, object>> = {};
  for (const { name, operation } of listOperations()) {
    const { method, path } = routeOf(operation);
    const item = (paths[API_ROOT + path.replace(PATH_FIELD, "{$1}")] ??= {});
    item[method.toLowerCase()] = describeOperation(name, operation, schemas);
  }
  const event = content(convert(clusterEventSchema, "output", schemas), "text/event-stream");
  paths[API_ROOT + EVENTS_PATH] = {
    get: {
      operationId: "events",
      tags: ["events"],
      summary: "Follow the whole cluster's changes, finished runs, nodes and executors.",
      responses: { 200: { description: "Server-sent events, each with this as its data", ...event }, default: REFUSAL },
    },
  };
  const error = { description: "A refusal or a failure", ...content(convert(errorBodySchema, "output", schemas)) };
  return {
    openapi: "3.1.0",
    info: { title: "Carillon", version: VERSION },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: { Error: error },
      schemas,
    },
  };
}
