import { createHandler } from "carillon/http";
import { getScheduler } from "../../../carillon.js";

// The scheduler was started by the instrumentation, and so by another copy of the package than this handler's.
export const GET = async (request) =>
  createHandler(await getScheduler(), {
    basePath: "/node",
    authenticate: () => ({ name: "anyone", role: "viewer", groups: ["default", "other"] }),
  })(request);
