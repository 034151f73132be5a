import { freshUrl } from "../support/stores.js";
import { type AdminVersion, fillAdminDatabase } from "./admin-database.js";

/** The URL of an admin's database with these jobs. */
export async function adminDatabase(jobs: object[], version?: AdminVersion) {
  const url = await freshUrl("mariadb");
  await fillAdminDatabase(url, jobs, version);
  return url;
}
