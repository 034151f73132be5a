import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { profilesMatch } from "../../src/quartz/sources/spring/profiles.js";
import { folderWith } from "../support/folder.js";
import { imported } from "./support.js";

const SPRING = "org.springframework.scheduling.quartz";
const CALENDAR = "org.quartz.impl.calendar";
const beans = (body, attributes = "") => `<beans ${attributes}>\n${body}\n</beans>`;
const cronJob = (name, more = 'p:cronExpression="0 0 9 * * ?"', type = `${SPRING}.CronTriggerFactoryBean`) => `
  <bean id="${name}" class="${SPRING}.JobDetailFactoryBean" p:jobClass="com.example.${name}"/>
  <bean id="${name}Trigger" class="${type}" p:jobDetail-ref="${name}" ${more}/>`;
const scheduler = (attributes, body = "") =>
  `<bean class="${SPRING}.SchedulerFactoryBean" ${attributes}>${body}</bean>`;

function project(files, sources = Object.keys(files), options = {}) {
  const folder = folderWith(files);
  return imported(
    sources.map((name) => join(folder, name)),
    { zone: "UTC", ...options },
  );
}
const fromBeans = (body, options) => project({ "spring.xml": beans(body) }, undefined, options);
const names = ({ jobs }) => jobs.map(({ name }) => name);

describe("schedulers", () => {
  it.each(['p:scheduler-ref="south"', 'p:schedulerName="south"'])(
    "get the triggers of an accessor with %s",
    async (link) => {
      const xml = `${cronJob("Near")}${cronJob("Far")}
      ${scheduler('id="north" p:triggers-ref="NearTrigger"')}${scheduler('id="south"')}
      <bean class="${SPRING}.SchedulerAccessorBean" ${link} p:triggers-ref="FarTrigger"/>`;
      expect(names(await fromBeans(xml))).toEqual(["Near", "Far"]);
      const south = await fromBeans(xml, { schedulerName: "south" });
      expect(names(south)).toEqual(["Far"]);
      expect(south.report).not.toContain("left out");
    },
  );

  it("each have the settings of their own file", async () => {
    const xml = `${cronJob("Near")}${cronJob("Far")}
      ${scheduler('p:triggers-ref="NearTrigger" p:configLocation="classpath:near.properties"')}
      ${scheduler('p:triggers-ref="FarTrigger" p:configLocation="classpath:far.properties"')}`;
    const { jobs } = await project({
      "spring.xml": beans(xml),
      "near.properties": "org.quartz.jobStore.misfireThreshold=7000",
      "far.properties": "org.quartz.threadPool.threadCount=2",
    });
    expect(jobs.map(({ triggers }) => triggers[0].misfireThreshold)).toEqual(["7s", "5s"]);
  });

  it("take none of Boot's settings, and the report says so", async () => {
    const xml = `${cronJob("Near")}${scheduler('p:triggers-ref="NearTrigger"')}`;
    const { jobs, report } = await project({
      "spring.xml": beans(xml),
      "a.properties": "spring.quartz.job-store-type=jdbc",
    });
    expect(jobs[0].triggers[0].misfireThreshold).toBe("5s");
    expect(report).toContain("a.properties:1: the settings under spring.quartz.* are left out");
  });

  it("get a data source that is autowired by name", async () => {
    const xml = `${cronJob("Near")}${scheduler('p:triggers-ref="NearTrigger"')}<bean id="dataSource" class="a.Pool"/>`;
    const { trigger } = await project({ "spring.xml": beans(xml, 'default-autowire="byName"') });
    expect(trigger("NearTrigger").misfireThreshold).toBe("1m");
  });

  it.each(["com.example.LookedUpCronTrigger", "com.example.CronTriggerFactoryBean"])("leave out a %s", async (type) => {
    const { jobs, report } = await fromBeans(
      cronJob("Near", undefined, type) + scheduler('p:triggers-ref="NearTrigger"'),
    );
    expect(jobs).toMatchObject([{ name: "Near", triggers: [] }]);
    expect(report).toContain(`bean NearTrigger is left out: it is a ${type}`);
  });

  it("give different classes of one name different tasks", async () => {
    const job = (type) => `<bean class="${SPRING}.JobDetailBean" p:jobClass="${type}"/>`;
    const { jobs } = await fromBeans(["east.Sync", "west.Sync", "west.Other"].map(job).join(""));
    expect(jobs.map(({ task }) => task)).toEqual(["east.Sync", "west.Sync", "Other"]);
  });
});

describe("files that others name", () => {
  it("are found on the class path, by wildcard and beside the file, and read once", async () => {
    const resources = "src/main/resources";
    const root = "src/main/webapp/WEB-INF/root.xml";
    const result = await project(
      {
        [root]: beans(`<context:property-placeholder location="classpath:app.properties, classpath:\${env}.properties"/>
          <import resource="classpath*:jobs/*-jobs.xml"/>
          <beans profile="test"><import resource="classpath:broken.xml"/></beans>
          ${scheduler('autowire="byType" p:jobSchedulingDataLocation="plain.xml"')}`),
        [`${resources}/jobs/a-jobs.xml`]: beans(
          `<import resource="../more (old).xml"/>${cronJob("A", 'p:cronExpression="${a}"')}`,
        ),
        [`${resources}/jobs/b-jobs.xml`]: beans(cronJob("B", `p:cronExpression="#{settings['b.cron']}"`)),
        [`${resources}/more (old).xml`]: beans(`<import resource="jobs/a-jobs.xml"/>${cronJob("C")}`),
        [`${resources}/app.properties`]: "a=0 0 1 * * ?\nb.cron=0 0 2 * * ?",
        [`${resources}/broken.xml`]: "<",
        [`${resources}/plain.xml`]:
          "<job-scheduling-data><schedule><job><name>D</name><job-class>a.D</job-class></job></schedule></job-scheduling-data>",
        "production.properties": "a=0 0 3 * * ?",
      },
      [root, "production.properties"],
    );
    expect(names(result)).toEqual(["D", "C", "A", "B"]);
    expect(["ATrigger", "BTrigger"].map((name) => result.trigger(name).cron)).toEqual(["0 0 3 * * ?", "0 0 2 * * ?"]);
    expect(result.report).toContain("classpath:${env}.properties was not read");
    expect(result.report).not.toContain("is replaced");
  });
});

describe("calendars", () => {
  const withCalendar = (definition) =>
    fromBeans(`${cronJob("Near", 'p:cronExpression="0 0 * * * ?" p:calendarName="closed"')}${definition}
      ${scheduler('p:triggers-ref="NearTrigger"', '<property name="calendars"><map><entry key="closed" value-ref="c"/></map></property>')}`);
  const given = (...values) => values.map((value) => `<constructor-arg value="${value}"/>`).join("");

  it.each([
    ['WeeklyCalendar"/>', [{ weekly: ["SUN", "SAT"] }]],
    ['WeeklyCalendar" p:daysExcluded="false,true,true,false,false,false,false,false"/>', [{ weekly: ["SUN", "MON"] }]],
    ['MonthlyCalendar" p:daysExcluded="true,false,true"/>', [{ monthly: [1, 3] }]],
    [`CronCalendar">${given("* * 0-7 ? * 2")}</bean>`, [{ cron: "* * 0-7 ? * 2" }]],
    ['DailyCalendar" c:_1="13:00:05" c:_0="12:00"/>', [{ daily: { from: "12:00:00", to: "13:00:05" } }]],
    [
      `DailyCalendar" p:invertTimeRange="true"><constructor-arg><bean class="${CALENDAR}.WeeklyCalendar"/></constructor-arg>${given("9:25", "11:31")}</bean>`,
      [
        { daily: { from: "00:00:00", to: "09:24:59.999" } },
        { daily: { from: "11:31:00.001", to: "23:59:59.999" } },
        { weekly: ["SUN", "SAT"] },
      ],
    ],
    [
      `AnnualCalendar"><property name="daysExcluded"><list><bean class="java.util.GregorianCalendar">${given(2001, 11, 25)}</bean></list></property></bean>`,
      [{ annual: ["12-25"] }],
    ],
  ])("reads a %s", async (rest, expected) => {
    const { calendars, trigger } = await withCalendar(`<bean id="c" class="${CALENDAR}.${rest}`);
    expect(trigger("NearTrigger").exclude.map((name) => calendars[name])).toEqual(expected);
  });

  it("says when a calendar has another zone than its trigger", async () => {
    const { report } = await withCalendar(`<bean id="c" class="${CALENDAR}.WeeklyCalendar" p:timeZone="Asia/Tokyo"/>`);
    expect(report).toContain("Quartz reads its calendar in Asia/Tokyo");
  });

  it.each([
    ['<bean id="c" class="com.example.Holidays"/>', "com.example.Holidays is not one of Quartz's own"],
    [`<bean id="c" class="${CALENDAR}.HolidayCalendar"/>`, "only code can give"],
    [
      `<bean id="c" class="${CALENDAR}.WeeklyCalendar"/><bean class="a.MethodInvokingFactoryBean" p:targetObject-ref="c"/>`,
      "calls its methods",
    ],
  ])("leaves %s for the user to write", async (definition, reason) => {
    const { calendars, trigger, report } = await withCalendar(definition);
    expect([calendars, trigger("NearTrigger").exclude]).toEqual([{}, ["closed"]]);
    expect(report).toContain(reason);
  });
});

describe("<task:scheduled>", () => {
  const tasks = (...all) =>
    fromBeans(`<bean id="sweeper" class="com.example.Sweeper"/>
      <bean id="zoned" class="org.springframework.scheduling.support.CronTrigger" c:_0="0 0 9 * * 1" c:_1="Asia/Tokyo"/>
      <task:scheduled-tasks>${all.map((each) => `<task:scheduled ref="sweeper" method="run" ${each}/>`).join("")}</task:scheduled-tasks>`);

  it("gives a job for each schedule, which overlaps as in Spring", async () => {
    const { jobs, report } = await tasks(
      'trigger="zoned"',
      'fixed-rate="5000"',
      'fixed-delay="#{60 * 1000}"',
      'cron="-"',
    );
    expect(jobs).toMatchObject([
      {
        name: "sweeper.run",
        task: "Sweeper.run",
        overlap: "skip",
        triggers: [{ cron: "0 0 9 ? * MON", timeZone: "Asia/Tokyo", misfire: "DO_NOTHING" }],
      },
      { name: "sweeper.run-2", overlap: "wait", triggers: [{ every: "5s" }] },
      { name: "sweeper.run-3", triggers: [{ delay: "1m" }] },
    ]);
    expect(report).toContain("task sweeper.run-4 is left out");
    expect(report).not.toContain("Quartz fires");
  });

  it.each([
    ["0 0 9 * * 1-5", "0 0 9 ? * MON-FRI"],
    ["0 0 9 ? * 0,6", "0 0 9 ? * SUN,SAT"],
    ["0 0 9 ? * 6-7", "0 0 9 ? * SAT-SUN"],
    ["0 0 9 ? * 0-7", "0 0 9 ? * SUN-SAT"],
    ["0 0 9 ? * */2", "0 0 9 ? * MON,WED,FRI,SUN"],
    ["0 0 9 ? * 5L", "0 0 9 ? * FRIL"],
    ["0 0 9 ? * 1#2", "0 0 9 ? * MON#2"],
    ["0 */90 0/24 ? * ?", "0 0 0 * * ?"],
    ["0 0 9 0/2 * *", "0 0 9 2/2 * ?"],
    ["@weekly", "0 0 0 ? * SUN"],
  ])("reads %s as %s", async (cron, expected) => {
    expect((await tasks(`cron="${cron}"`)).jobs[0].triggers[0].cron).toBe(expected);
  });

  it("fires only on days that match both day fields", async () => {
    const { jobs, calendars } = await tasks('cron="0 0 9 1-7 * 1"');
    const [{ cron, exclude }] = jobs[0].triggers;
    expect([cron, calendars[exclude[0]]]).toEqual([
      "0 0 9 1-7 * ?",
      { weekly: ["SUN", "TUE", "WED", "THU", "FRI", "SAT"] },
    ]);
  });

  it.each([
    ['cron="0 9 * * *"', /spring.xml:4: .*Spring needs six/],
    ['cron="0 0 9 * * 8"', /spring.xml:4: in the day-of-week field/],
    ['fixed-dalay="5"', /did you mean "fixed-delay"/],
  ])("refuses %s", (attributes, message) => expect(tasks(attributes)).rejects.toThrow(message));
});

describe("Spring Boot's settings", () => {
  const JOB = { "spring.xml": beans(cronJob("Near")) };
  const settings = async (files, sources = Object.keys(files), options = {}) => {
    const { environment, trigger } = await project({ ...JOB, ...files }, ["spring.xml", ...sources], options);
    return [environment.CARILLON_CLUSTER, environment.CARILLON_CONCURRENCY, trigger("NearTrigger").misfireThreshold];
  };

  it.each([
    [
      "a.properties",
      "spring.quartz.jobStoreType=JDBC\nspring.quartz.scheduler_name=Ledger\nspring.quartz.properties[org.quartz.threadPool.threadCount]=7",
    ],
    [
      "a.yml",
      "spring:\n  quartz:\n    job-store-type: jdbc\n    scheduler-name: ${NAME:Ledger}\n    properties:\n      org:\n        quartz:\n          threadPool: { threadCount: 7 }",
    ],
    [
      "a.yaml",
      'version: @project.version@\nbase: &base { job-store-type: jdbc, scheduler-name: Other }\nspring.quartz:\n  scheduler-name: Ledger\n  <<: *base\n  properties:\n    "[org.quartz.threadPool.threadCount]": "7"\n---\n',
    ],
  ])("are read from %s", async (name, text) => {
    expect(await settings({ [name]: text })).toEqual(["ledger", "7", "1m"]);
  });

  const named = (name) => `spring.quartz.scheduler-name: ${name}\n`;
  it("follow the active profile through documents", async () => {
    const yaml = `${named("base")}spring.profiles.active: dev\n---\nspring.profiles: dev\n${named("dev")}---\nspring.config.activate.on-profile: "prod & !eu"\n${named("prod")}`;
    for (const files of [{ "a.yml": yaml }, { "a.properties": yaml.replaceAll("---", "#---").replaceAll('"', "") }]) {
      expect(await settings(files)).toEqual(["dev", "10", "5s"]);
      expect((await settings(files, undefined, { profiles: ["prod"] }))[0]).toBe("prod");
      expect((await settings(files, undefined, { profiles: ["prod", "eu"] }))[0]).toBe("base");
    }
  });

  it("follow the active profile through files", async () => {
    const files = {
      "application-dev.yml": named("dev"),
      "application-prod.yml": named("prod"),
      "application.yml": `${named("base")}spring.profiles.active: dev`,
    };
    expect((await settings(files))[0]).toBe("dev");
    expect((await settings(files, ["application.yml"]))[0]).toBe("dev");
    expect((await settings(files, ["application-prod.yml", "application.yml"]))[0]).toBe("prod");
    await expect(settings({ ...files, "application.yml": named("base") })).rejects.toThrow("profiles dev, prod; say");
    const built = { "application.yml": "spring.profiles.active: @env@" };
    await expect(settings(built)).rejects.toThrow("application.yml:1: the build sets the profile");
  });

  it.each([
    ["spring.quartz:\n  job-store-type: jbdc", /a.yml:2: .*must be jdbc or memory/],
    ["spring.quartz:\n  startup-delay: soon", /a.yml:2: "soon" is not a duration/],
    ["spring:\n\tpassword: hunter2", /^(?!.*hunter2).*a.yml:2: malformed YAML/s],
  ])("refuse %j", (text, message) => expect(settings({ "a.yml": text })).rejects.toThrow(message));

  it("combine profiles as Spring does", () => {
    const all = ["a, c", "c d", "!c", "a & b", "a & c", "c | (a & !d)", "!(a | c)"];
    const holds = all.filter((value) => profilesMatch({ value, where: "" }, ["a", "b"]));
    expect(holds).toEqual(["a, c", "!c", "a & b", "c | (a & !d)"]);
  });
});
