/** Finds the crontabs among the paths that the user gave, and tells from where each lies whose it is. */
import { readdir, stat } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { faultAt } from "../files/text.js";
import { messageOf } from "../model/errors.js";
import type { CronKind, CrontabFile } from "./model.js";

export interface SourceOptions {
  /** For a lone file, and those whose place does not say: they are this user's, or with `system` they have a user column. */
  user?: string | undefined;
  system?: boolean | undefined;
  cron?: CronKind;
}

const SYSTEM = /\/(?:etc\/crontab|cron\.d\/[^/]+)$/;
const SPOOL = /\/(?:cron\/(?:cron)?tabs|etc\/crontabs|spool\/cron)\/[^/]+$/;
const SPOOL_FOLDER = /\/cron\/(?:cron)?tabs$/;
const SCRIPTS = /\/cron\.(?:hourly|daily|weekly|monthly|yearly)(?:\/[^/]+)?$/;
/** What editors, package managers and `crontab -e` leave behind. */
const LEFTOVER = /^[.#]|^tmp\.|~$|\.(?:rpm(?:save|orig|new)|dpkg-\w+)$/;

const placeOf = (path: string): string => resolve(path).replaceAll("\\", "/");

async function whyCronIgnores(path: string, cron: CronKind): Promise<string | undefined> {
  const [name, place] = [basename(path), placeOf(path)];
  if (!SYSTEM.test(place) && !SPOOL.test(place)) return undefined;
  if (LEFTOVER.test(name)) return "cron ignores a file of such a name";
  if (SYSTEM.test(place) && cron !== "cronie" && !/^[\w-]+$/.test(name))
    return `Debian's cron ignores a file of such a name${cron ? "" : "; if cronie ran it, give --cron cronie"}`;
  // A copy has lost its owner and mode, so only the real thing is judged by them.
  if (!place.startsWith("/etc/") || !SYSTEM.test(place)) return undefined;
  const { uid, mode } = await stat(path);
  return uid !== 0 || mode & 0o022 ? "cron ignores it, as others than root may write to it" : undefined;
}

/** Options outrank the place of a lone file: many a project keeps a user's crontab as its etc/crontab. */
function ownerOf(path: string, { user, system }: SourceOptions, isLone: boolean): string | undefined {
  const isSaid = user !== undefined || system;
  if (isSaid && isLone) return user;
  if (SYSTEM.test(placeOf(path))) return undefined;
  if (SPOOL.test(placeOf(path))) return basename(path);
  if (isSaid) return user;
  const ways = "give --user NAME if it is that user's crontab, or --system if each line names its user";
  throw faultAt(path, `its place does not say whose commands these are; ${ways}`);
}

/** A folder stands for its files. Debian keeps users' crontabs one folder further down than Red Hat does. */
async function filesAt(path: string, notes: string[]): Promise<string[]> {
  if (!(await stat(path)).isDirectory()) return [path];
  const files: string[] = [];
  for (const name of (await readdir(path)).sort().filter((each) => !each.startsWith("."))) {
    const inner = join(path, name);
    const found = await stat(inner).catch(() => undefined);
    if (found?.isFile() || SPOOL_FOLDER.test(placeOf(inner))) files.push(...(await filesAt(inner, notes)));
    else notes.push(`${inner}: left out, as it is not a file`);
  }
  return files;
}

export async function findCrontabs(paths: string[], options: SourceOptions, notes: string[]): Promise<CrontabFile[]> {
  // By place, so that a file which is named twice does not run twice.
  const found = new Map<string, CrontabFile>();
  for (const given of paths) {
    if (SCRIPTS.test(placeOf(given)))
      throw faultAt(given, "is for scripts, not crontabs; import the crontab that runs them with run-parts");
    const files = await filesAt(given === "-" ? "/dev/stdin" : given, notes).catch((error: NodeJS.ErrnoException) => {
      throw faultAt(given, error.code === "ENOENT" ? "no such file or folder" : messageOf(error));
    });
    for (const path of files) {
      const reason = await whyCronIgnores(path, options.cron);
      if (reason) notes.push(`${path}: left out, as ${reason}`);
      else found.set(placeOf(path), { path, owner: ownerOf(path, options, paths.length === 1 && path === given) });
    }
  }
  return [...found.values()];
}
