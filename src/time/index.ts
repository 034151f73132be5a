/** Pure time arithmetic: no I/O and no clock. Times are whole milliseconds since 1970. */
export { checkCalendar, refuseIdleMakeUpDays } from "./calendar.js";
export { checkSchedule } from "./check.js";
export { compileSchedule, firstFire } from "./compile.js";
export { explainInstant, type InstantFacts } from "./explain.js";
export { parseInstant } from "./instant.js";
export { decideMisfire } from "./misfire.js";
export { refuseNumberedWeekdays } from "./numbered-weekdays.js";
export type { MisfireDecision, Restart, Schedule, ScheduleContext } from "./types.js";
