export { createHandler, type Handler, type HandlerOptions, type Person } from "./handler.js";
export { toFastifyHandler, toFastifyPlugin, toNodeHandler } from "./node-adapters.js";
