import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";

interface Program {
  /** Where it may be, best first. */
  candidates(): string[];
  install: string;
  /** Its absence is no failure, even in CI. */
  optional?: boolean;
}

function search(name: string, ...preferred: string[]): string[] {
  const path = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return [...preferred, ...path].map((folder) => join(folder, name));
}

function debianPostgresFolders(): string[] {
  const root = "/usr/lib/postgresql";
  const versions = existsSync(root) ? readdirSync(root) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(root, version, "bin"));
}

const apt = (packages: string): string => `apt-get install ${packages}`;

const PROGRAMS = {
  postgres: { candidates: () => search("postgres", ...debianPostgresFolders()), install: apt("postgresql") },
  mariadb: { candidates: () => search("mariadbd", "/usr/sbin"), install: apt("mariadb-server") },
  mysql: {
    candidates: () => [process.env.CARILLON_TEST_MYSQLD ?? ""],
    install: "install MySQL 8 and set CARILLON_TEST_MYSQLD to the path of its mysqld",
    optional: true,
  },
  sqlite3: { candidates: () => search("sqlite3", "/usr/bin"), install: apt("sqlite3") },
  pgbouncer: { candidates: () => search("pgbouncer", "/usr/sbin"), install: apt("pgbouncer") },
  nginx: { candidates: () => search("nginx", "/usr/sbin"), install: apt("nginx-light") },
  zookeeper: { candidates: () => ["/usr/share/java/zookeeper.jar"], install: apt("zookeeper") },
  chromium: { candidates: () => search("chromium", "/usr/bin"), install: apt("chromium") },
  python3: { candidates: () => search("python3", "/usr/bin"), install: apt("python3") },
  java: { candidates: () => search("java", "/usr/bin"), install: apt("default-jdk-headless") },
  quartz: { candidates: () => ["/usr/share/java/quartz2.jar"], install: apt("libquartz2-java") },
  gson: { candidates: () => ["/usr/share/java/gson.jar"], install: apt("libgoogle-gson-java") },
} satisfies Record<string, Program>;

export type ProgramName = keyof typeof PROGRAMS;

export function findProgram(name: ProgramName): string | undefined {
  return PROGRAMS[name].candidates().find((path) => existsSync(path));
}

export function isOptional(name: ProgramName): boolean {
  const program: Program = PROGRAMS[name];
  return program.optional ?? false;
}

export function howToInstall(name: ProgramName): string {
  return `${name} is missing (${PROGRAMS[name].install})`;
}

/** The path of the program, or of the jar for "zookeeper", "quartz" and "gson". */
export function programPath(name: ProgramName): string {
  const path = findProgram(name);
  if (!path) throw new Error(howToInstall(name));
  return path;
}
