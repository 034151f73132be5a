import { expect, it } from "vitest";
import { saved } from "../files/scratch.js";
import { imported } from "./support.js";

const from = (xml) => imported(saved({ "jobs.xml": xml }), { zone: "Europe/Berlin" });

it("reads a file of Quartz 1, whose triggers are inside their jobs", async () => {
  const { jobs, calendars, report } = await from(`<!DOCTYPE quartz SYSTEM "job_scheduling_data_1_5.dtd">
    <quartz overwrite-existing-jobs="true">
      <job-listener class-name="com.example.Audit" name="audit"/>
      <calendar class-name="org.quartz.impl.calendar.WeeklyCalendar"><name>weekends</name></calendar>
      <job>
        <job-detail>
          <name>tally</name><group>books</group><job-class> com.example.Tally </job-class><volatility>false</volatility>
          <job-data-map allows-transient-data="true"><entry><key>shelf</key><value>3</value></entry></job-data-map>
        </job-detail>
        <trigger><cron><name>nightly</name><calendar-name>weekends</calendar-name>
          <cron-expression>0 15 3 * * ?</cron-expression></cron></trigger>
        <trigger><simple><name>often</name><start-time>2030-02-01 7:30:00 PM</start-time>
          <repeat-count>-1</repeat-count><repeat-interval>60000</repeat-interval></simple></trigger>
      </job>
    </quartz>`);
  expect(jobs).toMatchObject([
    {
      group: "books",
      name: "tally",
      task: "Tally",
      data: { shelf: "3" },
      triggers: [
        { name: "nightly", cron: "0 15 3 * * ?", exclude: ["weekends"] },
        { name: "often", every: "1m", startAt: "2030-02-01T18:30:00Z" },
      ],
    },
  ]);
  expect(calendars).toEqual({ weekends: { weekly: ["SUN", "SAT"] } });
  expect(report).toContain("the listener audit is not carried over");
});

it("reads a file of Quartz.NET, with Windows' names of zones", async () => {
  const { jobs, report } = await from(`<job-scheduling-data xmlns="http://quartznet.sourceforge.net/JobSchedulingData">
    <schedule>
      <job><name>tally</name><job-type>Books.Jobs+Tally, Books, Version=1.2.0.0</job-type><durable>true</durable></job>
      <trigger><cron><name>nightly</name><job-name>tally</job-name><misfire-instruction>DoNothing</misfire-instruction>
        <cron-expression>0 15 3 * * ?</cron-expression><time-zone>China Standard Time</time-zone></cron></trigger>
    </schedule></job-scheduling-data>`);
  expect(jobs).toMatchObject([{ task: "Tally", triggers: [{ misfire: "DO_NOTHING", timeZone: "Asia/Shanghai" }] }]);
  expect(report).toMatch(/not compared:\n.*nightly: Quartz.NET may/);
  expect(report).not.toContain("No fire");
});
