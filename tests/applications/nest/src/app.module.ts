import { Module } from "@nestjs/common";
import { CarillonModule } from "carillon/nestjs";
import { Database, DatabaseModule } from "./database";
import { OpsController } from "./ops";
import { ReportsController, ReportsService } from "./reports";

@Module({
  imports: [
    DatabaseModule,
    CarillonModule.forRootAsync({
      imports: [DatabaseModule],
      inject: [Database],
      useFactory: (database: Database) => ({ store: database.url }),
    }),
  ],
  controllers: [ReportsController, OpsController],
  providers: [ReportsService],
})
export class AppModule {}
