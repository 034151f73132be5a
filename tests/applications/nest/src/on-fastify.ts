/** A second program, which serves the dashboard from Nest on Fastify. */
import { All, Controller, Module, Req, Res, UseGuards } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { FastifyAdapter } from "@nestjs/platform-fastify";
import { createHandler, type Person, toFastifyHandler } from "carillon/http";
import { CarillonClient, CarillonModule } from "carillon/nestjs";
import type { FastifyReply, FastifyRequest } from "fastify";
import { LoginGuard, type RequestWithUser as OnExpress } from "./login";

type RequestWithUser = FastifyRequest & Pick<OnExpress, "user">;

@Controller("ops")
@UseGuards(LoginGuard)
export class OpsController {
  private readonly serve;

  constructor(carillon: CarillonClient) {
    const authenticate = (_request: unknown, { user }: RequestWithUser): Person | null =>
      user?.isStaff ? { name: user.email, role: "operator" } : null;
    this.serve = toFastifyHandler(createHandler(carillon, { basePath: "/ops", authenticate }));
  }

  @All(["", "*"])
  answer(@Req() request: RequestWithUser, @Res() reply: FastifyReply) {
    return this.serve(request, reply);
  }
}

@Module({
  imports: [CarillonModule.forRoot({ connect: { store: "sqlite:fastify.db" } })],
  controllers: [OpsController],
})
class AppModule {}

async function main() {
  const app = await NestFactory.create(AppModule, new FastifyAdapter());
  app.enableShutdownHooks();
  await app.listen(0, "127.0.0.1");
  console.log(`Listening on ${await app.getUrl()}.`);
}

void main();
