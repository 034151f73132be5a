import { calendarSchema } from "#built/model/calendar.js";
import { jobSchema } from "#built/model/job.js";
import { oneOffSchema } from "#built/model/one-off.js";
import { runSchema } from "#built/model/run.js";
import { triggerSchema } from "#built/model/trigger.js";
import type { AnyOperation } from "#built/operations/calls/operation.js";
import { listOperations, operations } from "#built/operations/index.js";
import { jobViewSchema } from "#built/operations/jobs/view.js";
import { routeOf } from "#built/http/wire.js";
import {
  fieldsOf,
  inputTable,
  meaningOf,
  outputTable,
  type Schema,
  schemaOf,
  type Sections,
  typeOf,
} from "./fields.js";
import { anchorOf, blocks, code } from "./markdown.js";

const INTRODUCTION = `# Methods

The scheduler that \`startScheduler\` returns and the clients that \`connect\` returns all have these methods, and each
returns a promise. [Settings](settings.md) has the options of those two functions, and [routes](routes.md) the same
operations over HTTP.

- An argument named \`job\` is a job's name in the default group, or \`{ group, name }\`. One named \`run\`, \`backfill\`,
  \`token\` or \`session\` is an id, or an object that has one.
- The fields in a method's table go in its last argument, which may be left out if none of them is required.
- A duration is text such as \`30s\` or \`1h30m\`. A time is ISO 8601 text, and may be given as a \`Date\`.
- A page is \`{ items, cursor }\`. A method that returns one takes \`limit\` (100 by default) and the \`cursor\` of the page
  before, which is \`null\` on the last.
- A failure is a [\`CarillonError\`](api.md#errors). The package's types describe every result in full.`;

const DEFINITIONS: Sections = new Map([
  ["Job definition", schemaOf(jobSchema, "input")],
  ["Trigger", schemaOf(triggerSchema, "input")],
  ["Calendar", schemaOf(calendarSchema, "input")],
  ["One-off", schemaOf(oneOffSchema, "input")],
]);
const JOB = schemaOf(jobViewSchema, "output");
const RUN = schemaOf(runSchema, "output");
const SECTIONS: Sections = new Map([...DEFINITIONS, ["Job", JOB], ["Run", RUN]]);

/** The names of a method's parameters, from the function that turns them into its input. */
function parametersOf(operation: AnyOperation): string[] {
  const [, list = ""] = /\(([^)]*)\)/.exec(operation.args.toString())!;
  return (
    list
      .replace(/ = \{\}/g, "")
      .replace(/\{[^}]*\}/, "filter")
      .match(/[a-z]\w*/gi) ?? []
  );
}

function describeMethod(name: string, operation: AnyOperation): string {
  // This method repeats its operation until the run has finished, and so has other options and another result.
  if (name === "runs.wait") {
    return blocks(
      `### ${name}`,
      "`runs.wait(run, { signal })` → [Run](#run)",
      "Wait until a run has finished, however it ends, or until the signal aborts.",
    );
  }
  const parameters = parametersOf(operation);
  const input = schemaOf(operation.input, "input");
  const { pathFields } = routeOf(operation);
  const result = typeOf(schemaOf(operation.output, "output"), SECTIONS);
  const paged = "limit" in operation.input.shape && "cursor" in operation.input.shape;
  const isArgument = (field: string): boolean => parameters.includes(field) || pathFields.includes(field);
  const fields = fieldsOf(input).filter(
    ([field]) => !isArgument(field) && !(paged && ["limit", "cursor"].includes(field)),
  );
  const argumentNotes = fieldsOf(input)
    .filter(([field]) => parameters.includes(field))
    .flatMap(([field, schema]) => {
      const type = typeOf(schema, SECTIONS);
      if (meaningOf(schema)) return `${code(field)}: ${meaningOf(schema)}.`;
      return /[[{]/.test(type) ? `${code(field)} is a ${type}.` : [];
    });
  // Their results are lists over HTTP, whatever the method was given.
  const takesOneOrMany = operation.result && result.startsWith("list of");
  const returned = result === "null" ? "" : ` → ${result}${operation.nullable ? " or null" : ""}`;
  return blocks(
    `### ${name}`,
    code(`${name}(${parameters.join(", ")})`) + returned,
    [
      operation.summary,
      ...argumentNotes,
      ...(takesOneOrMany ? ["Given one item in place of a list, it returns one."] : []),
      ...(operation.takesTransaction ? ["It takes the option [`transaction`](../guides/transactions.md)."] : []),
    ].join(" "),
    inputTable(input, SECTIONS, fields),
  );
}

export function methodsPage(): string {
  const areas = Object.keys(operations);
  const methodsOf = (area: string): string[] =>
    listOperations()
      .filter(({ name }) => name.startsWith(`${area}.`))
      .sort((a, b) => a.name.localeCompare(b.name, "en"))
      .map(({ name, operation }) => describeMethod(name, operation));
  const links = (headings: string[]): string => headings.map((each) => `[${each}](${anchorOf(each)})`).join(", ");
  return blocks(
    INTRODUCTION,
    `**Methods:** ${links(areas)}.`,
    `**What they take and return:** ${links([...SECTIONS.keys()])}.`,
    areas.flatMap((area) => [`## ${area}`, ...methodsOf(area)]),
    [...DEFINITIONS].flatMap(([heading, schema]) => [`## ${heading}`, inputTable(schema, SECTIONS)]),
    "## Job",
    "A stored job is its [definition](#job-definition), with the defaults filled in, and this `status`. A field with `?` may be absent.",
    outputTable(JOB.properties!.status as Schema, SECTIONS),
    "## Run",
    outputTable(RUN, SECTIONS),
  );
}
