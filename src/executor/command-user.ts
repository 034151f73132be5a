/** Starts a command as a named user, with what cron would give it: that user's groups and home, and few variables. */
import { execFile } from "node:child_process";
import { userInfo } from "node:os";
import { resolve } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../model/errors.js";

export interface Launch {
  words: string[];
  env: NodeJS.ProcessEnv;
  cwd: string | undefined;
}

interface Account {
  name: string;
  uid: number;
  gid: number;
  home: string;
}

/** It starts as the paths of Debian's cron and of cronie do, so a program that those found is found in the same place. */
const PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin:/usr/local/sbin";
/** The executor's other variables may hold secrets that the user must not see. */
const INHERITED = /^(?:LANG|LANGUAGE|LC_\w+|TZ)$/;
const LOOKUP_TIMEOUT = 30_000;
const NOT_FOUND = 2;

async function lookUp(name: string): Promise<Account> {
  try {
    const { stdout } = await promisify(execFile)("getent", ["passwd", name], { timeout: LOOKUP_TIMEOUT });
    const [found, , uid, gid, , home] = stdout.split(":");
    return { name: found!, uid: Number(uid), gid: Number(gid), home: home! };
  } catch (error) {
    if ((error as { code?: unknown }).code === NOT_FOUND) throw new Error(`This host has no user "${name}"`);
    throw new Error(`Could not look up the user "${name}": ${messageOf(error)}`);
  }
}

/** Throws if there is no such user, or this process may not become it. */
export async function findAccount(name: string): Promise<Account> {
  if (process.platform === "win32") throw new Error("A command cannot name its user on Windows");
  const { username, uid, gid, homedir: home } = userInfo();
  if (name === username) return { name, uid, gid, home };
  const account = await lookUp(name);
  if (uid === 0 || account.uid === uid) return account;
  throw new Error(`Only an executor that runs as root can run a command as "${name}"; this one runs as "${username}"`);
}

/**
 * Node's own `uid` option would drop the user's other groups, so `setpriv` changes the user. That program starts as root,
 * and must not see the command's variables: `LD_PRELOAD` from someone's crontab would run their code as root. So the
 * variables travel under other names, and a shell that is already the user's sets them and enters the folder.
 */
export async function asUser(user: string, shell: string, { words, env, cwd }: Launch): Promise<Launch> {
  const { name, uid, gid, home } = await findAccount(user);
  const carried = Object.entries(env).map(([key, value], i) => [`CARILLON_CARRIED_${i}`, `${key}=${value}`] as const);
  const script = [
    cwd === undefined ? "cd 2>/dev/null || cd /" : 'cd "$1" || exit',
    ...carried.map(([carrier]) => `export "$${carrier}"; unset ${carrier}`),
    'shift; exec "$@"',
  ];
  const change = uid === process.getuid!() ? [] : ["setpriv", `--reuid=${uid}`, `--regid=${gid}`, "--init-groups"];
  const inherited = Object.entries(process.env).filter(([key]) => INHERITED.test(key));
  return {
    words: [...change, "/bin/sh", "-c", script.join("\n"), "carillon", resolve(cwd ?? "/"), ...words],
    env: {
      ...Object.fromEntries([...inherited, ...carried]),
      PATH,
      SHELL: shell,
      HOME: home,
      LOGNAME: name,
      USER: name,
    },
    cwd: "/",
  };
}
