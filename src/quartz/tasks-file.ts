/** Writes the tasks file of an import. */
import type { MovedJob } from "./convert.js";
import type { QuartzJob, QuartzTrigger } from "./model.js";

const ADAPTER = `// The Java adapter runs the classes. See "Moving from Quartz" in Carillon's manual.
const adapter = { url: process.env.ADAPTER_URL ?? "http://127.0.0.1:8080", token: process.env.ADAPTER_TOKEN };
`;

const comment = (text: string): string => `// ${text.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, " ")}.`;

/** The suffix keeps every name clear of reserved words, and the number clear of the imports and of each other. */
function identifierFor(task: string, taken: Set<string>): string {
  const words = task.match(/[A-Za-z\d]+/g) ?? ["unnamed"];
  const joined = words.map((word) => word[0]!.toUpperCase() + word.slice(1)).join("");
  const base = `${joined.replace(/^[A-Z]/, (letter) => letter.toLowerCase()).replace(/^\d/, "_$&")}Task`;
  const identifier = taken.has(base) ? `${base}${taken.size}` : base;
  taken.add(identifier);
  return identifier;
}

/** What the adapter is to call. Undefined where the sources do not show that, or it is not Java. */
function targetOf({ source, isRemote }: MovedJob): Record<string, string | undefined> | undefined {
  const { className, method, bean, isStatic, system } = source;
  if (isRemote || system === "Quartz.NET") return undefined;
  if (bean) return { bean, method };
  if (method) return isStatic ? { class: className, method } : undefined;
  return className.includes("MethodInvoking") ? undefined : { class: className };
}

/** A task serves all of its jobs, so it can only state what they agree on. The other keys go into `disputed`. */
function agreed(
  all: (QuartzJob | QuartzTrigger)[],
  field: "types" | "beans",
  disputed: Set<string>,
): object | undefined {
  const stated = new Map(all.flatMap((each) => Object.entries(each[field] ?? {})));
  for (const [key, value] of stated) {
    if (all.every((each) => (each[field]?.[key] ?? (Object.hasOwn(each.data, key) ? "" : value)) === value)) continue;
    stated.delete(key);
    disputed.add(key);
  }
  return stated.size > 0 ? Object.fromEntries(stated) : undefined;
}

function javaTask(task: string, identifier: string, jobs: MovedJob[]): string[] {
  const all = jobs.flatMap(({ source, triggers }) => [source, ...triggers.map((each) => each.source)]);
  const disputed = new Set<string>();
  const options = {
    ...targetOf(jobs[0]!),
    types: agreed(all, "types", disputed),
    beans: agreed(all, "beans", disputed),
  };
  return [
    ...[...disputed].map((key) =>
      comment(`Its jobs have different classes or beans for "${key}"; give each a task of its own`),
    ),
    `export const ${identifier} = quartzTask(${JSON.stringify(task)}, {`,
    "  ...adapter,",
    ...Object.entries(options).flatMap(([key, value]) => (value ? `  ${key}: ${JSON.stringify(value)},` : [])),
  ];
}

/** A stub fails, so that a job that nobody has ported does not pass for done. */
function stub(task: string, identifier: string, jobs: MovedJob[]): string[] {
  const origins = jobs.map(({ job, source: { className, method } }) =>
    comment(`Was ${className}${method ? `.${method}` : ""}, in the pool ${job.executor}`),
  );
  return [
    ...new Set(origins),
    `export const ${identifier} = task(${JSON.stringify(task)}, async () => {`,
    `  throw new Error(${JSON.stringify(`${task} has not been ported from Quartz yet`)});`,
  ];
}

export function tasksFile(jobs: MovedJob[]): string {
  const jobsOf = new Map<string, MovedJob[]>();
  for (const each of jobs) {
    if (!jobsOf.has(each.job.task)) jobsOf.set(each.job.task, []);
    jobsOf.get(each.job.task)!.push(each);
  }
  const taken = new Set(["quartzTask"]);
  const imports = new Set<string>();
  const tasks = [...jobsOf].map(([task, its]) => {
    const inJava = its.every(targetOf);
    imports.add(inJava ? "quartzTask" : "task");
    return [...(inJava ? javaTask : stub)(task, identifierFor(task, taken), its), "});\n"].join("\n");
  });
  const head = `import { ${[...imports].sort().join(", ")} } from "carillon";\n`;
  return [head, ...(imports.has("quartzTask") ? [ADAPTER] : []), ...tasks].join("\n");
}
