export { createHandler, type Handler, type HandlerOptions, type Person } from "./handler.js";
export { toFastifyPlugin, toNodeHandler } from "./node-adapters.js";
