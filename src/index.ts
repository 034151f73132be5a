export { nextFireTimes, type NextFireTimesOptions } from "./model/next-fire-times.js";
