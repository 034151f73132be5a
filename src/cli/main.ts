#!/usr/bin/env node
import { runProgram } from "./kit/run.js";
import { createProgram } from "./program.js";

await runProgram(createProgram());
