/** What `carillon dev` leaves in its folder, so that other commands run there or below find it. */
import { closeSync, fstatSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { LOCAL_FOLDER, makeLocalFolder } from "../kit/settings.js";

export interface DevSession {
  /** Outlasts the process, so that a browser stays signed in over a restart. */
  token: string;
  url?: string;
  pid?: number;
}

const FILE = join(LOCAL_FOLDER, "dev.json");

export function saveSession(session: DevSession, folder: string): void {
  makeLocalFolder(folder);
  const draft = join(folder, `${FILE}.${process.pid}`);
  writeFileSync(draft, JSON.stringify(session), { mode: 0o600 });
  renameSync(draft, join(folder, FILE));
}

/** Another user's file, such as one in /tmp, must not steer this user's commands. A damaged one is as good as none. */
export function readSession(folder: string): DevSession | undefined {
  let file: number | undefined;
  try {
    file = openSync(join(folder, FILE), "r");
    if (fstatSync(file).uid !== (process.getuid?.() ?? 0)) return undefined;
    const session = JSON.parse(readFileSync(file, "utf8")) as DevSession;
    return typeof session.token === "string" ? session : undefined;
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

/** Checked before the token is sent, because once the process is gone another program may have its port. */
export function isRunning(session: DevSession | undefined): session is Required<DevSession> {
  try {
    return session?.pid !== undefined && process.kill(session.pid, 0);
  } catch {
    return false;
  }
}

/** The nearest folder that has a session decides, so that a stopped project never falls through to another above it. */
export function findDev(folder = resolve()): Required<DevSession> | undefined {
  const session = readSession(folder);
  if (session) return isRunning(session) ? session : undefined;
  return dirname(folder) === folder ? undefined : findDev(dirname(folder));
}
