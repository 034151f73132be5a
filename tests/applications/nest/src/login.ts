import { type CanActivate, type ExecutionContext, Injectable, UnauthorizedException } from "@nestjs/common";
import type { Request } from "express";

export interface RequestWithUser extends Request {
  user?: { email: string; isStaff: boolean };
}

/** Stands for an application's own login: the cookie `user` says who is there. */
@Injectable()
export class LoginGuard implements CanActivate {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest<RequestWithUser>();
    const name = /\buser=(\w+)/.exec(request.headers.cookie ?? "")?.[1];
    if (!name) throw new UnauthorizedException("Please log in");
    request.user = { email: `${name}@example.com`, isStaff: name === "ada" };
    return true;
  }
}
