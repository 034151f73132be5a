import { z } from "zod";
import { checkCalendar, refuseIdleMakeUpDays, refuseNumberedWeekdays } from "../time/index.js";
import { LIMITS } from "./limits.js";
import { meaningful } from "./validate.js";

const list = z.array(z.string().max(32)).max(LIMITS.calendarDates);

export const calendarSchema = z
  .strictObject({
    workingDays: z
      .strictObject({
        week: list.optional().describe("The days that are usually worked; MON to FRI if left out"),
        holidays: list.optional().describe("Dates that are not worked, as 2027-10-01"),
        makeUp: list.optional().describe("Dates that are worked although the week does not have them"),
      })
      .optional()
      .describe("Every day that is not one of these working days"),
    dates: list.optional().describe("Whole days, as 2027-10-01"),
    annual: list.optional().describe("Days of every year, as 12-25"),
    monthly: z.array(z.int()).max(31).optional().describe("Days of every month"),
    weekly: list.optional().describe("Days of every week, as SAT"),
    daily: z.strictObject({ from: z.string(), to: z.string() }).optional().describe("A part of every day"),
    cron: z.string().optional().describe("Every second that the expression matches; with five fields, every minute"),
    except: list.optional().describe("Dates on which this calendar excludes nothing"),
  })
  .check(meaningful(refuseNumberedWeekdays), meaningful(checkCalendar), meaningful(refuseIdleMakeUpDays));

export type Calendar = z.output<typeof calendarSchema>;
