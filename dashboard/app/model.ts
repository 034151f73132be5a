import type { z } from "zod";
import type { operations } from "../../src/operations/index.js";
import type { Model } from "../vite.config.js";

declare const BUILT_MODEL: Model;
export const MODEL = BUILT_MODEL;

type Table = typeof operations;
export type Name = { [Area in keyof Table]: `${Area}.${keyof Table[Area] & string}` }[keyof Table];

type Entry<N> = N extends `${infer Area extends keyof Table}.${infer Method}`
  ? Table[Area][Method & keyof Table[Area]]
  : never;

export type Input<N extends Name> = Entry<N> extends { input: infer Schema } ? z.input<Schema> : never;
export type Output<N extends Name> = Entry<N> extends { output: infer Schema } ? z.output<Schema> : never;

export type { JobKey } from "../../src/model/fields.js";
export type { Run, RunState } from "../../src/model/run.js";
export type { Trigger, TriggerKind } from "../../src/model/trigger.js";
export type { Job } from "../../src/operations/jobs/view.js";
export type { RunMark } from "../../src/operations/runs/marks.js";
