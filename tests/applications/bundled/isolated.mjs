import { task } from "carillon";

export const isolatedIn = (file) => task("isolated", { isolate: file }, () => ({ parent: process.ppid }));

export const isolated = isolatedIn(true);
