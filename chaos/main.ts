/** `npm run chaos`. chaos/README.md says what it does. */
import { randomInt } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { findProgram, programPath } from "../tests/support/programs.js";
import { type ClusterOptions, DATABASES, REGISTRIES } from "./cluster.js";
import type { Fault } from "./history.js";
import { describeRound, type Played, summarise } from "./report.js";
import { runRound } from "./round.js";
import { buildWithout, DIST, SAFEGUARDS } from "./sabotage.js";

interface Flags {
  seed: string;
  database?: ClusterOptions["database"][];
  registry: ClusterOptions["registry"][];
  faults: number;
  only?: string[];
  trials: number;
  without?: keyof typeof SAFEGUARDS;
  keep?: boolean;
}

function count(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const flags = new Command("npm run chaos --")
  .description(
    "Runs a real cluster under faults, one round for each database and registry, and checks every guarantee.",
  )
  .option("--seed <text>", "fixes the faults and their order", String(randomInt(1_000_000)))
  .addOption(new Option("--database <names...>", "by default, all that are installed").choices(DATABASES))
  .addOption(new Option("--registry <names...>").choices(REGISTRIES).default(REGISTRIES))
  .option("--faults <n>", "in all rounds together", count, 120)
  .option("--only <kinds...>", "these kinds of fault and no others, as a run prints them")
  .option("--trials <n>", "how often each recovery time is measured in a round", count, 2)
  .addOption(new Option("--without <safeguard>", "take it out of a copy of the build").choices(Object.keys(SAFEGUARDS)))
  .option("--keep", "keep the logs and histories of clean rounds too")
  .parse()
  .opts<Flags>();

async function play(): Promise<Played[]> {
  const { seed, only, trials, without } = flags;
  const chosen = flags.database ?? DATABASES.filter((each) => each === "sqlite" || findProgram(each));
  for (const each of [...chosen, ...flags.registry]) if (each !== "sqlite" && each !== "built-in") programPath(each);
  const rounds = chosen.flatMap((database) => flags.registry.map((registry) => ({ database, registry })));
  const dist = without ? buildWithout(without) : DIST;
  const played: Played[] = [];
  for (const [i, round] of rounds.entries()) {
    const title = `${round.database}, ${round.registry}`;
    const faults = Math.floor(flags.faults / rounds.length) + Number(i < flags.faults % rounds.length);
    const folder = mkdtempSync(join(tmpdir(), "carillon-chaos-"));
    console.log(
      `\n${title}: seed ${seed}, ${faults} faults${without ? `, without ${without}` : ""}, logs in ${folder}`,
    );
    const onFault = ({ from, until, kind, target }: Fault): void =>
      console.error(`  ${new Date(from).toISOString().slice(11)} ${kind} (${target}) for ${until - from} ms`);
    const outcome = await runRound({ ...round, seed: `${seed} ${title}`, faults, only, trials, dist, folder, onFault });
    played.push({ ...outcome, title, faults });
    console.log(describeRound(played.at(-1)!));
    if (outcome.violations.length === 0 && !flags.keep) rmSync(folder, { recursive: true });
  }
  return played;
}

try {
  const played = await play();
  console.log(`\n${summarise(played)}`);
  process.exit(Number(played.some(({ violations }) => violations.length > 0)));
} catch (error) {
  console.error(`The run could not be finished: ${(error as Error).message}`);
  process.exit(2);
}
