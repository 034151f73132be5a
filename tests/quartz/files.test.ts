import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { saved } from "../files/scratch.js";
import { fixture, imported } from "./support.js";

const [JOBS, SPRING, APP, QUARTZ] = ["jobs.xml", "spring.xml", "app.properties", "quartz.properties"].map((name) =>
  readFileSync(fixture(name), "utf8"),
);

const fromXml = (xml, options = {}) => imported(saved({ "jobs.xml": xml }), { zone: "Europe/Berlin", ...options });
const fromSpring = (xml, options = {}) => imported(saved({ "spring.xml": xml, "app.properties": APP }), options);
const outcome = (importing) =>
  importing.then(({ report }) => report).catch(({ name, message }) => `${name} ${message}`);

describe("Quartz's XML", () => {
  it("gives jobs with Quartz's concurrency and misfire instructions written out", async () => {
    const { file, environment, report } = await imported(saved({ "jobs.xml": JOBS, "quartz.properties": QUARTZ }), {
      zone: "Europe/Berlin",
      executor: "batch",
    });
    const late = { misfire: "SMART_POLICY", misfireThreshold: "30s" };
    expect(file.jobs).toEqual([
      {
        group: "billing",
        name: "settle",
        description: "每日结算",
        task: "SettleJob",
        executor: "batch",
        data: { account: "007", note: "a < b & c" },
        recover: true,
        overlap: "allow",
        triggers: [
          {
            ...late,
            name: "weekdays",
            cron: "0 30 18 ? * MON-FRI",
            timeZone: "Asia/Shanghai",
            priority: 7,
            misfire: "DO_NOTHING",
          },
          {
            ...late,
            name: "monthly",
            calendarInterval: { every: 1, unit: "month" },
            timeZone: "Europe/Berlin",
            startAt: "2030-01-31T08:00:00Z",
          },
        ],
      },
      {
        name: "sweep",
        task: "Sweep",
        executor: "batch",
        overlap: "allow",
        triggers: [{ ...late, name: "often", every: "1m30s", repeat: 10, startAt: "2030-01-31T16:00:00Z" }],
      },
    ]);
    expect(environment).toEqual({ CARILLON_CLUSTER: "nightly_batch", CARILLON_CONCURRENCY: "4" });
    expect(report).toContain("monthly: Quartz fires at 2030-03-28T08:00:00Z, Carillon next at 2030-03-31T07:00:00Z");
    expect(report).toContain("not carried over: scheduler.instanceId");
  });

  const declaring = (encoding) => JOBS.replace("UTF-8", encoding);
  const inGbk = Buffer.from(declaring("GBK").replace("每日结算", "\xc3\xbf\xc8\xd5\xbd\xe1\xcb\xe3"), "latin1");
  it.each([
    ["a BOM and CRLF", `\ufeff${JOBS.replaceAll("\n", "\r\n")}`],
    ["GBK", inGbk],
    ["UTF-16", Buffer.from(`\ufeff${declaring("UTF-16")}`, "utf16le")],
    [
      "comments and spare space",
      JOBS.replace(/>([^<>\n]+)<\/(?!value)/g, ">\n <!-- c --> $1\t</").replace("30 18", "30   18"),
    ],
    ["days in lower case", JOBS.replace("MON-FRI", "mon-Fri")],
    [
      "schema 1.8's names",
      JOBS.replaceAll("calendar-interval", "date-interval").replace("<durability>", "<volatility>false</volatility>$&"),
    ],
    ["a namespace prefix", JOBS.replace(/<(\/?)(?=[a-z])/g, "<$1q:").replace("xmlns", "xmlns:q")],
  ])("gives the same jobs with %s", async (_, xml) => {
    expect((await fromXml(xml)).jobs).toEqual((await fromXml(JOBS)).jobs);
  });

  it("reads a declared ISO-8859-1", async () => {
    const xml = Buffer.from(declaring("ISO-8859-1").replace("每日结算", "Prüfung"), "latin1");
    expect((await fromXml(xml)).job("settle").description).toBe("Prüfung");
  });

  it.each([
    ["</description>", "</descriptio>", /^CarillonError .*jobs.xml:7: malformed XML/],
    ["UTF-8", "EBCDIC-9", /^CarillonError .*the encoding EBCDIC-9 is not known/],
    [/time-zone/g, "timezone", /^CarillonError .*:28: <cron> has no <timezone>; did you mean "time-zone"/],
    ["<job-name>sweep", "<job-name>swep", /^CarillonError .*:42: .*there is no job DEFAULT.swep/],
    ["0 30 18 ? * MON-FRI", "30 18 * * 1", /^CarillonError .*:21: .*Quartz needs six or seven/],
    ["? * MON-FRI", "* * 2-6", /^CarillonError .*:21: .*Quartz rejects .*write \? .*1 is Sunday to Quartz/],
    ["0 30 18", "0 0/60 *", /not compared:\n.*weekdays: Quartz 2.3 rejects its expression, as a step/],
    ["<schedule>", "<schedule\u00a0>", /^CarillonError .*:3: malformed XML: .*no-break space/],
    ["0 30 18", "0 30 25", /^CarillonError .*:21: .*hour field/],
    ["DO_NOTHING", "FIRE_NOW", /^CarillonError .*:21: .*not a misfire instruction of a cron trigger/],
    ["Asia/Shanghai", "UTC+8", /^CarillonError .*:28: .*Quartz uses GMT; write GMT or GMT\+8/],
    ["Asia/Shanghai", "Asia/Shangai", /^CarillonError .*:28: .*did you mean "Asia\/Shanghai"/],
    ["90000", "90,000", /^CarillonError .*:47: "90,000" is not a whole number/],
    ["MON-FRI", "MONDAY-FRIDAY", /weekdays: Carillon fires at 2030-01-08T10:30:00Z, Quartz next at 2030-01-14/],
    ["2030-02-01T", "2020-02-01T", /often is left out: it has no fire/],
    ["<priority>", "<calendar-name>closed</calendar-name>$&", /its calendar closed is not in the sources/],
  ])("answers %s as %s", async (from, to, expected) => {
    expect(await outcome(fromXml(JOBS.replace(from, to)))).toMatch(expected);
  });

  it("refuses bytes that are not what it declares", async () => {
    const lying = Buffer.from(inGbk.toString("latin1").replace("GBK", "UTF-8"), "latin1");
    await expect(fromXml(lying)).rejects.toThrow("jobs.xml:7: is not valid UTF-8");
  });

  it("neither fetches nor expands entities", async () => {
    const [secret] = saved({ "secret.txt": "hidden" });
    for (const entity of [`SYSTEM "file://${secret}"`, '"inline"']) {
      const xml = JOBS.replace("?>", `?><!DOCTYPE x [<!ENTITY e ${entity}>]>`).replace("每日结算", "&e;");
      await expect(fromXml(xml)).rejects.toThrow(/jobs.xml:7: malformed XML: .*&e;$/);
    }
  });

  it("never guesses a zone", async () => {
    await expect(fromXml(JOBS, { zone: undefined })).rejects.toThrow(/jobs.xml:36: .* has no time zone.*--zone/);
    await expect(fromSpring(SPRING.replace(/.*timeZone.*/, ""))).rejects.toThrow(/spring.xml:29: .*--zone/);
    await expect(fromSpring(SPRING, { cutover: "2030-02-01 10:00" })).rejects.toThrow("has no offset");
  });

  it("cuts one group over", async () => {
    const { jobs, report } = await fromXml(JOBS, { groups: ["DEFAULT"], cutover: "2030-01-31T16:02:00Z" });
    expect(jobs).toMatchObject([{ name: "sweep", initial: { triggers: { often: { from: "2030-01-31T16:02:00Z" } } } }]);
    expect(report).toContain("before 2030-01-31T16:03:00Z, when DEFAULT.often is due");
  });
});

describe("Spring's XML", () => {
  it("gives what the scheduler lists", async () => {
    const { file, environment, report } = await fromSpring(SPRING);
    const late = { priority: 0, misfireThreshold: "2m" };
    expect(file.jobs).toEqual([
      {
        name: "sendJob",
        task: "Mailer.sendDigest",
        executor: "default",
        overlap: "wait",
        triggers: [
          { ...late, name: "morning", cron: "0 0 7 ? * MON-FRI", timeZone: "Europe/Berlin", misfire: "DO_NOTHING" },
        ],
      },
      {
        group: "billing",
        name: "invoices",
        task: "invoices",
        executor: "billing-pool",
        data: { region: "华东" },
        recover: true,
        overlap: "allow",
        triggers: [{ ...late, name: "invoices", every: "5m", misfire: "RESCHEDULE_NEXT_WITH_REMAINING_COUNT" }],
      },
      {
        name: "WarmUp",
        task: "WarmUp",
        executor: "default",
        overlap: "allow",
        triggers: [{ name: "WarmUp", every: "1s", repeat: 3, misfire: "SMART_POLICY", misfireThreshold: "2m" }],
      },
    ]);
    expect(environment).toEqual({
      CARILLON_CLUSTER: "back_office",
      CARILLON_CONCURRENCY: "25",
      CARILLON_START_DELAY: "30s",
      CARILLON_STANDBY: "true",
    });
    expect(report).toContain("spring.xml:38: bean retired is left out");
    expect(report).toContain("its start delay of 10s is not carried over");
  });

  it.each([
    ['ref="sendJob"/>', 'ref="sendjob"/>', /^CarillonError .*:30: there is no bean "sendjob"; did you mean "sendJob"/],
    ['<ref bean="morning"/>', '<ref local="evening"/>', /^CarillonError .*:53: there is no bean "evening"/],
    ['parent="remoteJob"', 'parent="invoices"', /^CarillonError .*:16: the bean is its own parent/],
    ["${digest.cron}", "${other}", /^CarillonError .*:31: the placeholder \$\{other\} is not filled/],
    ["${digest.cron}", "#{config.cron}", /^CarillonError .*:31: only Spring can work out/],
    ['"timeZone"', '"timezone"', /^CarillonError .*:32: unknown property "timezone"; did you mean "timeZone"/],
    ["threadCount", "threadcount", /^CarillonError .*:47: unknown key .*did you mean "threadCount"/],
    ['-ref="mailer"', '-ref="scanned"', /there is no bean "scanned" in these files \(.*spring.xml:8\)/],
    ['value="${region}"', 'value-ref="mailer"', /data "region" is left out: it is a bean of class com.example.Mailer/],
    [
      "org.springframework.scheduling.quartz.SimpleTriggerBean",
      "com.example.Moon",
      /:56: .* left out: it is a com.example.Moon, whose/,
    ],
    ['<bean id="mailer"', '<import resource="classpath:more.xml"/>$&', /:6: classpath:more.xml was not read/],
    ['"Back-Office"/>', '$&<property name="globalJobListeners" ref="x"/>', /globalJobListeners is not carried over/],
  ])("answers %s as %s", async (from, to, expected) => {
    expect(await outcome(fromSpring(SPRING.replace(from, to)))).toMatch(expected);
  });

  it("keeps data's spaces and declared types", async () => {
    const entries = '<entry key="gap" value=" "/><entry key="n"><value type="java.lang.Long">5</value></entry>';
    const { job } = await fromSpring(SPRING.replace("<map>", `<map>${entries}`));
    expect(job("invoices").data).toEqual({ gap: " ", n: 5, region: "华东" });
  });

  it("takes the thresholds that Quartz's stores default to", async () => {
    const bare = SPRING.replace(/.*misfireThreshold.*/, "");
    expect((await fromSpring(bare)).trigger("morning").misfireThreshold).toBe("5s");
    const stored = await fromSpring(bare.replace('id="scheduler"', '$& p:dataSource-ref="elsewhere"'));
    expect(stored.trigger("morning").misfireThreshold).toBe("1m");
    expect(stored.report).toContain("Quartz's database was not read");
  });

  it("takes every scheduler of the active profiles, or the one that is asked for", async () => {
    const second = `<beans profile="prod"><bean id="night" p:triggers-ref="retired"
      class="org.springframework.scheduling.quartz.SchedulerFactoryBean"/></beans></beans>`;
    const xml = SPRING.replace("</beans>", second);
    expect((await fromSpring(xml)).report).toContain("profile prod are left out");
    const both = await fromSpring(xml, { profiles: ["prod"], zone: "UTC" });
    expect(both.jobs.map(({ name }) => name)).toEqual(["sendJob", "invoices", "WarmUp", "night.sendJob"]);
    expect(both.trigger("retired").misfireThreshold).toBe("5s");
    // Only Back-Office has autoStartup="false".
    expect(both.jobs.map(({ initial }) => initial !== undefined)).toEqual([true, true, true, false]);
    expect(both.job("sendJob").initial).toEqual({ triggers: { morning: { paused: true } } });
    expect(both.environment).toEqual({ CARILLON_CONCURRENCY: "35" });
    expect(both.report).not.toContain("no scheduler in these files lists it");
    const asking = fromSpring(xml, { profiles: ["prod"], schedulerName: "day" });
    await expect(asking).rejects.toThrow('among "Back-Office", "night"');
    const { jobs } = await fromSpring(xml, { profiles: ["prod"], schedulerName: "night", zone: "UTC" });
    expect(jobs).toMatchObject([{ name: "sendJob", triggers: [{ name: "retired" }] }]);
  });

  it("stops at a placeholder that holds itself", async () => {
    const sources = saved({ "spring.xml": SPRING, "app.properties": `${APP}digest.hour=\${digest.cron}` });
    await expect(imported(sources)).rejects.toThrow(":31: a placeholder refers to itself");
  });
});

it.each(["jdbc:oracle:thin:scott/tiger@db", "postgres://scott:1/tiger@db/x"])(
  "keeps the password of %s out of errors",
  async (url) => {
    expect(await outcome(imported([url]))).toMatch(/^CarillonError the database: (?!.*tiger)/);
  },
);
