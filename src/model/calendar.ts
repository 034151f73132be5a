import { z } from "zod";
import { checkCalendar, refuseNumberedWeekdays } from "../time/index.js";
import { meaningful } from "./validate.js";

const list = z.array(z.string().max(32)).max(20_000);

export const calendarSchema = z
  .strictObject({
    dates: list.optional().describe("Whole days, as 2027-10-01"),
    annual: list.optional().describe("Days of every year, as 12-25"),
    monthly: z.array(z.int()).max(31).optional().describe("Days of every month"),
    weekly: list.optional().describe("Days of every week, as SAT"),
    daily: z.strictObject({ from: z.string(), to: z.string() }).optional().describe("A part of every day"),
    cron: z.string().optional().describe("Every second that the expression matches; with five fields, every minute"),
    except: list.optional().describe("Dates on which this calendar excludes nothing"),
  })
  .check(meaningful(refuseNumberedWeekdays), meaningful(checkCalendar));

export type Calendar = z.output<typeof calendarSchema>;
