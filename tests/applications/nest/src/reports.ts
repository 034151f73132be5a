import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { Body, Controller, Injectable, Post } from "@nestjs/common";
import type { TaskRun } from "carillon";
import { CarillonClient, Cron, CronExpression, Task } from "carillon/nestjs";
import { Database } from "./database";

@Injectable()
export class ReportsService {
  constructor(private readonly database: Database) {}

  @Task("report", { retry: { maxAttempts: 3 } })
  async report({ data }: TaskRun<{ month: string }>) {
    return this.database.read(data.month);
  }

  @Task("slow report")
  async slowReport() {
    console.log("Waiting for the signal.");
    await once(process, "SIGTERM");
    await setTimeout(200);
    return this.database.read("June");
  }

  @Cron(CronExpression.EVERY_SECOND)
  tick() {
    console.log(this.database.read("this second"));
  }
}

@Controller("reports")
export class ReportsController {
  constructor(private readonly carillon: CarillonClient) {}

  @Post()
  create(@Body() data: object) {
    return this.carillon.runs.schedule("report", { data });
  }
}
