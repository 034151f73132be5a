import { All, Controller, Next, Req, Res, UseGuards } from "@nestjs/common";
import { createHandler, type Person, toNodeHandler } from "carillon/http";
import { CarillonClient } from "carillon/nestjs";
import type { NextFunction, Response } from "express";
import { LoginGuard, type RequestWithUser } from "./login";

@Controller("ops")
@UseGuards(LoginGuard)
export class OpsController {
  private readonly serve;

  constructor(carillon: CarillonClient) {
    const authenticate = (_request: unknown, { user }: RequestWithUser): Person | null =>
      user?.isStaff ? { name: user.email, role: "operator" } : null;
    this.serve = toNodeHandler(createHandler(carillon, { basePath: "/ops", authenticate }));
  }

  @All(["", "*path"])
  answer(@Req() request: RequestWithUser, @Res() response: Response, @Next() next: NextFunction) {
    this.serve(request, response, next);
  }
}
