import { truncateSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { formatJobsFile, jobsFileJsonSchema, parseJobsFile, readJobsFile } from "../../src/files/index.js";
import { FILE_LIMIT } from "../../src/files/text.js";
import { CarillonError } from "../../src/model/errors.js";
import { saved } from "./scratch.js";

const CLEAN = `calendars:
  holidays: { dates: [2027-10-01, 2027-10-02] }
jobs:
  - name: 结算
    description: |
      two
      lines
    triggers:
      - cron: 0 0 0 ? * 6#3 # the third Friday
        exclude: [holidays]
      - daily: { from: 09:00, to: 17:30:00, every: 1h }
        startAt: 2027-01-01T09:00:00
`;

const read = (content, name = "jobs.yaml") => readJobsFile(saved({ [name]: content })[0]);
const parse = (text) => parseJobsFile("jobs.yaml", text);
const job = (fields) => parse(`jobs:\n  - ${fields.replaceAll("\n", "\n    ")}\n`).jobs[0];

describe("reading", () => {
  it("keeps unquoted dates, times and # as text, and names the source after the file", async () => {
    expect(await read(CLEAN)).toMatchObject({
      source: "jobs.yaml",
      calendars: { holidays: { dates: ["2027-10-01", "2027-10-02"] } },
      jobs: [
        {
          name: "结算",
          triggers: [{ cron: "0 0 0 ? * 6#3" }, { daily: { from: "09:00" }, startAt: "2027-01-01T09:00:00" }],
        },
      ],
    });
    expect(parse("source: team\njobs: []").source).toBe("team");
  });

  it.each([
    ["a BOM", `\ufeff${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
    ["document markers", `# jobs\n---\n${CLEAN}---\n`],
  ])("gives the same jobs with %s", async (_, content) => {
    expect((await read(content)).jobs).toEqual(parse(CLEAN).jobs);
  });

  it("lets the field decide what a bare word is", () => {
    expect(job("name: 007\ngroup: 2027\ntask: 1.10\nexecutor: True\nrecover: yes\ntriggers:")).toMatchObject({
      name: "007",
      group: "2027",
      task: "1.10",
      executor: "True",
      recover: true,
      triggers: [],
    });
    const data = job("name: no\ndata: { country: no, price: 9.90, 007: 1e3, on: TRUE, none: }").data;
    expect(data).toEqual({ country: "no", price: 9.9, "007": 1000, on: true, none: null });
    expect(job("name: a\ntriggers: [{ dependsOn: [010], priority: 010 }]").triggers).toEqual([
      { dependsOn: ["010"], priority: 10 },
    ]);
  });

  it("takes a key with an empty value as absent", () => {
    const empty =
      "description:\ngroup:\ntimeout: ~\nrecover:\nretry:\noverlap:\ndata:\ntriggers:\n- every: 1h\n  cron:\n  timeZone:\n  priority:\n  endAt:\n  data:";
    expect(job(`name: a\n${empty}`)).toStrictEqual(job("name: a\ntriggers: [{ every: 1h }]"));
    expect(parse("source:\ncalendars:\njobs: []")).toMatchObject({ source: "jobs.yaml", sourceIsNamed: false });
    expect(job("name: a\ndata: null").data).toBeNull();
    expect(job("name: a\ndata:\n- \n- a:").data).toEqual([null, { a: null }]);
  });

  it("follows anchors and merge keys, typing each use by itself", () => {
    const { jobs } = parse("jobs:\n- &a { name: &n 1.0, executor: east }\n- { <<: *a, name: b, data: [*n] }");
    expect(jobs).toMatchObject([{ name: "1.0" }, { name: "b", executor: "east", data: [1] }]);
  });

  it("reads JSON with tabs, comments and a trailing comma", async () => {
    const text = '// ours\n{\n\t"jobs": [\n\t\t/* a */ {"name":"a//b", "data": {"<<": 1.0, "__proto__": 2.0}},\n\t]\n}';
    const [{ name, data }] = (await read(text, "jobs.json")).jobs;
    expect([name, JSON.stringify(data)]).toEqual(["a//b", '{"<<":1,"__proto__":2}']);
  });
});

describe("errors", () => {
  it.each(["1234567890123456789", "007", "+4912345", "0x1F", "1e999", "0.12345678901234567890", ".inf"])(
    "refuses to change %s in data",
    (number) => {
      expect(() => job(`name: a\ndata:\n  id: ${number}`)).toThrow(
        `jobs.yaml:4: jobs[0].data.id: ${number} would change as a JSON number; write "${number}"`,
      );
    },
  );

  it.each([
    ["jobs:\n- name: a\n  tirggers: []", ':3: jobs[0].tirggers: unknown key "tirggers"; did you mean "triggers"?'],
    ["jobs:\n- name: a\n\n  overlap: wiat", /:4: jobs\[0\].overlap: .*did you mean "wait"/],
    ["jobs:\n- name: a\n- task: b", ":3: jobs[1].name: is required"],
    ["jobs:\n- name: a\n  name: b", ':3: duplicate key "name"'],
    ["jobs:\n- name: a\n- name: a", ':3: jobs[1].name: "a" is already the name of jobs[0]'],
    ["jobs:\n- name: a\n  triggers:\n  - cron: */5 * * * *", /:4: .*needs quotes/],
    ["jobs:\n- name: a\n  triggers:\n  - cron: * * * * *", /:4: .*needs quotes/],
    ["jobs:\n- name: a\n  triggers:\n  - cron: @daily", /:4: .*needs quotes/],
    ["jobs:\n- name: a\n  triggers:\n  - cron: 0 0 0 ? * FRI #3", /:4: .*as a comment/],
    ["jobs:\n- name: a\n  tiemout:", ":3: jobs[0].tiemout: unknown key"],
    ["jobs:\n- name:\n  task: a", ":2: jobs[0].name: is required"],
    ["jobs:\n\t- name: a", /:2: .*tab/],
    ["jobs:\n- name: a\n  data:\n    a:\u00a0b", ":4: has a no-break space"],
    ["```yaml\njobs: []\n```", ":1: has a Markdown fence"],
    ["# nothing\n", "is empty"],
    ["jobs:\n", ":1: jobs: expected array"],
    ["- name: a", "put it under the key `jobs`"],
    ["jobs: []\n---\njobs: []", "holds 2 documents"],
    ["jobs:\n- name: a\n  data: &x [*x]", /:3: .*too deep/],
  ])("%j", (text, message) => expect(() => parse(text)).toThrow(message));

  it("refuses aliases that multiply", () => {
    const levels = Array.from({ length: 12 }, (_, i) => `&a${i + 1} [${`*a${i},`.repeat(9)}]`);
    expect(() => job(`name: a\ndata: [&a0 ${"x".repeat(999)}, ${levels.join(", ")}]`)).toThrow("too large");
  });

  it("names bad bytes, bad JSON, a missing file and an oversized one", async () => {
    await expect(read(Buffer.from("jobs:\n- name: café", "latin1"))).rejects.toThrow(":2: is not valid UTF-8");
    await expect(read('{"jobs": [\n{"name": a}]}', "a.json")).rejects.toThrow("a.json:2: is not valid JSON");
    const [path] = saved({ "big.yaml": "" });
    await expect(readJobsFile(`${path}.not`)).rejects.toThrow("no such file");
    truncateSync(path, FILE_LIMIT + 1);
    await expect(readJobsFile(path)).rejects.toThrow("larger than the limit of 64 MiB");
  });

  it("locates a later step's error, and leaves others alone", () => {
    const { locate } = parse(CLEAN);
    const issues = [{ path: ["jobs", 0, "triggers", 0, "exclude"], message: "no such calendar" }];
    expect(locate(new CarillonError("conflict", "", issues))).toMatchObject({
      code: "conflict",
      message: "jobs.yaml:10: jobs[0].triggers[0].exclude: no such calendar",
    });
    const other = new CarillonError("unavailable", "down");
    expect(locate(other)).toBe(other);
  });
});

describe("writing", () => {
  it("is tidy, and can leave defaults out", () => {
    const file = parse("jobs:\n- {triggers: [{cron: 0 2 * * *}], data: {a: 1}, name: a, task: a}\n- name: b");
    expect(formatJobsFile({ jobs: file.jobs }, "yaml", { omitDefaults: true })).toBe(
      'jobs:\n  - name: a\n    data: { a: 1 }\n    triggers:\n      - cron: "0 2 * * *"\n  - name: b\n',
    );
    expect(formatJobsFile(file, "yaml")).toContain("overlap: wait");
    expect(parse(formatJobsFile({}, "yaml")).jobs).toEqual([]);
  });

  it.each(["yaml", "json"] as const)("round-trips any data as %s", (format) => {
    const words = [
      "007",
      "no",
      "1e3",
      "<<",
      "~",
      "0X1F",
      "a:\u00a0b\n```",
      "+.inF",
      "-0o7",
      "a\n\n",
      "cron: 1 #3\n",
      "\u007f\u0085\uffff",
    ];
    const tricky = fc.oneof(fc.constantFrom(...words), fc.string({ unit: "binary" }));
    const data = fc.oneof(fc.jsonValue(), fc.dictionary(tricky, tricky));
    const base = parse(CLEAN);
    const property = fc.property(fc.array(data, { maxLength: 3 }), (values) => {
      const jobs = JSON.parse(JSON.stringify(values.map((data, i) => ({ ...base.jobs[0], name: `0${i}`, data }))));
      const back = parseJobsFile(`jobs.${format}`, formatJobsFile({ ...base, jobs }, format, { omitDefaults: true }));
      expect([back.calendars, back.jobs]).toEqual([base.calendars, jobs]);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it("describes the file to editors", () => {
    expect(jobsFileJsonSchema()).toMatchObject({
      additionalProperties: false,
      properties: { jobs: { items: { required: ["name"], properties: { overlap: { default: "wait" } } } } },
    });
  });
});
